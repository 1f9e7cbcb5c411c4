#include "proxy/audit/audit.h"

#include "base/json.h"
#include "base/text.h"
#include "proxy/context.h"
#include "proxy/limits.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SUMMARY_FIRST_MS = 1000,
    SUMMARY_MOST_MS = 600000
};

/* A line is written directly, because building a JSON object cost more than the request that it
 * logs. */
static void put_text(struct buffer *line, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    buffer_add_text(line, ",\"");
    buffer_add_text(line, key);
    buffer_add_text(line, "\":");
    json_write_text(text, line);
}

static struct buffer *begin_line(struct audit *audit, const char *event)
{
    struct buffer *line = &audit->line;
    char now[TEXT_TIME_SIZE];
    text_time_now(now);
    buffer_drop(line, line->length);
    buffer_add_text(line, audit->torn ? "\n{\"version\":1" : "{\"version\":1");
    put_text(line, "time", now);
    put_text(line, "event", event);
    put_text(line, "sandbox", audit->sandbox);
    put_text(line, "tenant", audit->tenant);
    put_text(line, "job", audit->job);
    return line;
}

/* One write for each line, so that the lines of several sandboxes never mix. */
static bool write_line(struct audit *audit)
{
    struct buffer *line = &audit->line;
    struct log_chain next = log_chain_finish(&audit->chain, line, audit->torn);
    errno = ENOSPC; /* what a short write means */
    ssize_t written = TEMP_FAILURE_RETRY(write(audit->fd, line->data, line->length));
    if (written > 0)
        audit->torn = line->data[written - 1] != '\n';
    /* A line that lacks only its line feed is a whole record. */
    if (written >= (ssize_t)line->length - 1)
        audit->chain = next;
    audit->failing = written != (ssize_t)line->length;
    return !audit->failing;
}

static void summarise(struct audit *audit)
{
    const char *before = ",\"counts\":{";
    struct buffer *line = begin_line(audit, "summary");
    size_t bare = line->length;
    for (size_t i = 0; i < REASON_COUNT; i++) {
        if (audit->unlisted[i]) {
            buffer_format(line, "%s\"%s\":%ju", before, reason_code(i),
                          (uintmax_t)audit->unlisted[i]);
            before = ",";
        }
    }
    if (line->length == bare)
        return;
    int64_t length = audit->chain.length;
    buffer_add_text(line, "}");
    write_line(audit);
    if (audit->chain.length > length)
        memset(audit->unlisted, 0, sizeof audit->unlisted);
}

/* Summaries grow rarer, so that they cannot fill the disk either. */
static void plan_summary(struct audit *audit)
{
    if (!audit->timer || evtimer_pending(audit->timer, NULL))
        return;
    audit->summary_ms = audit->summary_ms
                            ? (int)size_min(2 * (size_t)audit->summary_ms, SUMMARY_MOST_MS)
                            : SUMMARY_FIRST_MS;
    timer_set(audit->timer, audit->summary_ms);
}

static void on_timer(int fd, short what, void *context)
{
    struct audit *audit = context;
    (void)fd, (void)what;
    summarise(audit);
    if (audit->failing)
        plan_summary(audit);
}

void audit_attach(struct audit *audit, struct event_base *base)
{
    watch_free(&audit->timer);
    audit->timer = base ? timer_new(base, on_timer, audit) : NULL;
}

void audit_free(struct audit *audit)
{
    fd_close(&audit->fd);
    free(audit->tenant);
    free(audit->job);
    buffer_free(&audit->line);
    denials_free(&audit->denials);
    flood_free(&audit->flood);
    if (audit->timer)
        event_del(audit->timer);
    *audit = (struct audit){
        .fd = -1, .sandbox = audit->sandbox, .limit = audit->limit, .timer = audit->timer};
}

void audit_hand_over(struct audit *audit, int fd, const char *tenant, const char *job)
{
    audit_free(audit);
    audit->fd = fd;
    audit->chain = log_chain_begin();
    audit->tenant = tenant ? xstrdup(tenant) : NULL;
    audit->job = job ? xstrdup(job) : NULL;
}

bool audit_terms(struct audit *audit, const struct policy *policy, const char *digest,
                 struct error *error)
{
    summarise(audit);
    struct buffer *line = begin_line(audit, audit->started ? "reload" : "start");
    put_text(line, "policy", digest);
    buffer_format(line, ",\"rules\":%zu", policy->rule_count);
    if (write_line(audit))
        return audit->started = true;
    error_set_errno(error, "cannot write the audit log");
    return fail_remedy(error, "Make room for it, or choose another with --log");
}

void audit_event(struct audit *audit, const char *event)
{
    summarise(audit);
    begin_line(audit, event);
    write_line(audit);
}

static bool write_decision(struct audit *audit, const struct record *record)
{
    struct buffer *line = begin_line(audit, "decision");
    const struct target *target = &record->target;
    put_text(line, "decision",
             record->reason == REASON_ALLOWED ? "allow"
             : record_is_failure(record)      ? "error"
                                              : "deny");
    put_text(line, "reason", reason_code(record->reason));
    put_text(line, "via", record->via);
    put_text(line, "host", target->name.text);
    put_text(line, "address",
             address_format(target_is_name(target) ? &record->address : &target->address).text);
    if (target->port) {
        buffer_add_text(line, ",\"port\":");
        buffer_add_decimal(line, target->port);
    }
    if (record->rule) {
        put_text(line, "rule", record->rule->pattern.text);
        put_text(line, "rule_origin", record->rule->origin);
    }
    if (record->port_rule)
        put_text(line, "rule_origin", record->port_rule->origin);
    if (record->upstream)
        put_text(line, "upstream", target_format(record->upstream).text);
    put_text(line, "vetting", record->delegated ? "delegated" : NULL);
    put_text(line, "request", record->request);
    put_text(line, "detail", record->detail);
    return write_line(audit);
}

static void count_unlisted(struct audit *audit, enum reason reason)
{
    audit->unlisted[reason]++;
    plan_summary(audit);
}

enum reason audit_check(struct audit *audit)
{
    double limit = audit->limit ? (double)audit->limit : LIMIT_LOG_MIB * 1048576.0;
    if (!ration_is_left(&audit->grants, limit, limit / RATION_DAY))
        return REASON_LOG_LIMIT;
    /* What failed is still to be summarised, and that shows whether there is room again. */
    if (audit->failing) {
        audit->failing = false;
        summarise(audit);
    }
    return audit->failing ? REASON_LOG_FAILED : REASON_ALLOWED;
}

bool audit_grant(struct audit *audit, struct record *record)
{
    REQUIRE(record->reason == REASON_ALLOWED);
    record->reason = audit_check(audit);
    if (record->reason == REASON_ALLOWED && write_decision(audit, record)) {
        audit->grants.spent += (double)audit->line.length;
        return true;
    }
    if (record->reason == REASON_ALLOWED)
        record->reason = REASON_LOG_FAILED;
    audit_refusal(audit, record);
    return false;
}

void audit_refusal(struct audit *audit, const struct record *record)
{
    REQUIRE(record->reason != REASON_ALLOWED);
    struct ration *share =
        record->reason == REASON_LOG_FAILED ? NULL : flood_admit(&audit->flood, record);
    if (share && write_decision(audit, record))
        share->spent += (double)audit->line.length;
    else
        count_unlisted(audit, record->reason);
    denials_add(&audit->denials, record);
}
