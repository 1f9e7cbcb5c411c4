#include "audit/write/audit.h"

#include "audit/write/line.h"
#include "base/os/events.h"
#include "base/text.h"
#include "netpolicy/export.h"
#include "netpolicy/limits.h"

#include <errno.h>
#include <stdlib.h>

enum {
    SUMMARY_FIRST_MS = 1000,
    SUMMARY_MOST_MS = 600000
};

static void summarise(struct audit *audit)
{
    const char *before = ",\"counts\":{";
    queue_flush(audit);
    struct buffer *line = line_begin(audit, "summary");
    size_t bare = line->length;
    for (enum reason i = 0; (int)i < REASON_COUNT; i++) {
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
    queue_write(audit);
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
    queue_attach(audit, base);
    watch_free(&audit->timer);
    audit->timer = base ? timer_new(base, on_timer, audit) : NULL;
}

void audit_free(struct audit *audit)
{
    queue_flush(audit);
    buffer_free(&audit->queue.lines);
    output_free(&audit->output);
    fd_close(&audit->fd);
    free(audit->tenant);
    free(audit->job);
    buffer_free(&audit->line);
    denials_free(&audit->denials);
    flood_free(&audit->flood);
    if (audit->timer)
        event_del(audit->timer);
    *audit = (struct audit){.fd = -1,
                            .following = audit->following,
                            .record_open = audit->record_open,
                            .context = audit->context,
                            .counters = audit->counters,
                            .sandbox = audit->sandbox,
                            .limit = audit->limit,
                            .timer = audit->timer,
                            .queue.timer = audit->queue.timer};
}

struct counters *audit_counters(const struct audit *audit)
{
    static struct counters unread;
    return audit->counters ? audit->counters : &unread;
}

void audit_hand_over(struct audit *audit, int fd, const char *tenant, const char *job)
{
    audit_free(audit);
    *audit_counters(audit) = (struct counters){.release = PROJECT_VERSION};
    audit->fd = fd;
    audit->output = fd >= 0 ? output_new(fd) : NULL;
    audit->chain = log_chain_begin();
    audit->tenant = tenant ? xstrdup(tenant) : NULL;
    audit->job = job ? xstrdup(job) : NULL;
}

bool audit_policy(struct audit *audit, const struct policy *policy, struct error *error)
{
    summarise(audit);
    struct buffer *line = line_begin(audit, audit->started ? "reload" : "start");
    line_put_text(line, "policy", policy_digest(policy).text);
    line_put_number(line, "rules", policy->rule_count);
    line_put_text(line, "mode", policy->audits ? "audit" : NULL);
    if (queue_write(audit))
        return audit->started = true;
    error_set_errno(error, "cannot write the audit log");
    return fail_remedy(error, "Make room for it, or choose another with --log");
}

void audit_event(struct audit *audit, const char *event)
{
    summarise(audit);
    line_begin(audit, event);
    queue_write(audit);
}

bool audit_follow(struct audit *audit)
{
    if (!audit->output)
        return true; /* nothing was ever allowed */
    /* A monitor that is slow is no sign that the file has gone. */
    if (!output_follow(audit->output))
        return errno == ETIMEDOUT && !output_is_deleted(audit->output);
    uint64_t rotations = output_rotations(audit->output);
    if (audit->rotations != rotations && !audit->record_open(audit->context))
        return false;
    audit->rotations = rotations;
    return true;
}

static void count_unlisted(struct audit *audit, enum reason reason)
{
    audit->unlisted[reason]++;
    plan_summary(audit);
}

enum reason audit_check(struct audit *audit)
{
    double limit = audit->limit ? (double)audit->limit : LIMIT_LOG_MIB * 1048576.0;
    if (!token_bucket_has_room(&audit->grants, limit, limit / SECONDS_PER_DAY))
        return REASON_LOG_LIMIT;
    /* What failed is still to be summarised, and that shows whether there is room again. */
    if (audit->failing) {
        audit->failing = false;
        summarise(audit);
    }
    return audit->failing ? REASON_LOG_FAILED : REASON_ALLOWED;
}

bool audit_queue_grant(struct audit *audit, struct record *record, struct ticket *ticket)
{
    struct counters *counters = audit_counters(audit);
    REQUIRE(record->reason == REASON_ALLOWED);
    record->reason = audit_check(audit);
    if (record->reason != REASON_ALLOWED) {
        audit_refusal(audit, record);
        return false;
    }
    bool waived = record_is_waived(record);
    ticket->counter =
        waived ? &counters->waived[record->waiver] : &counters->decisions[REASON_ALLOWED];
    line_decision(audit, record);
    audit->grants.spent += (double)queue_add(audit, ticket);
    /* A waived request has told `denials` already, while it had its own rule. */
    if (waived && !record->waived && record->target.port)
        denials_add(&audit->denials,
                    &(struct record){REASON_NO_RULE, record->via, record->target, .waived = true});
    return true;
}

bool audit_grant(struct audit *audit, struct record *record)
{
    struct ticket ticket = {0};
    if (!audit_queue_grant(audit, record, &ticket))
        return false;
    if (queue_commit(audit, &ticket))
        return true;
    record->reason = REASON_LOG_FAILED;
    audit_refusal(audit, record);
    return false;
}

static bool write_decision(struct audit *audit, const struct record *record,
                           struct token_bucket *share)
{
    line_decision(audit, record);
    size_t size = queue_write(audit);
    share->spent += (double)size;
    return size > 0;
}

static void refuse(struct audit *audit, const struct record *record, bool sent)
{
    REQUIRE(record->reason != REASON_ALLOWED);
    struct token_bucket *share = sent ? &audit->grants : NULL;
    if (!sent && record->reason != REASON_LOG_FAILED)
        share = flood_admit(&audit->flood, record);
    if (!(sent || share) || !write_decision(audit, record, share))
        count_unlisted(audit, record->reason);
    audit_counters(audit)->decisions[record->reason]++;
    denials_add(&audit->denials, record);
}

void audit_attempt(struct audit *audit, const struct record *record)
{
    refuse(audit, record, true);
}

void audit_refusal(struct audit *audit, const struct record *record)
{
    refuse(audit, record, false);
}

void audit_count(struct audit *audit, struct traffic *traffic, uint64_t sent, uint64_t received)
{
    struct counters *counters = audit_counters(audit);
    traffic->sent += sent;
    traffic->received += received;
    counters->sent += sent;
    counters->received += received;
}

void audit_queue_end(struct audit *audit, const struct record *record,
                     const struct traffic *traffic, struct ticket *ticket)
{
    if (!traffic->began)
        return;
    struct counters *counters = audit_counters(audit);
    int64_t ms = clock_ms() - traffic->began;
    if (text_equal(record->via, "http")) {
        counters->requests[traffic->status / 100 < STATUS_CLASSES ? traffic->status / 100 : 0]++;
        counters->request_ms += (uint64_t)ms;
    } else {
        counters->connections++;
    }
    if (audit_check(audit) != REASON_ALLOWED)
        return;
    line_end(audit, record, traffic, ms);
    audit->grants.spent += (double)queue_add(audit, ticket);
}
