#include "proxy/audit/audit.h"

#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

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
    return written == (ssize_t)line->length;
}

void audit_free(struct audit *audit)
{
    fd_close(&audit->fd);
    free(audit->tenant);
    free(audit->job);
    buffer_free(&audit->line);
    denials_free(&audit->denials);
    *audit = (struct audit){.fd = -1, .sandbox = audit->sandbox};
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

bool audit_grant(struct audit *audit, const struct record *record)
{
    REQUIRE(record->reason == REASON_ALLOWED);
    if (write_decision(audit, record))
        return true;
    denials_add(&audit->denials,
                &(struct record){.reason = REASON_LOG_FAILED, .target = record->target});
    return false;
}

void audit_refusal(struct audit *audit, const struct record *record)
{
    REQUIRE(record->reason != REASON_ALLOWED);
    write_decision(audit, record);
    denials_add(&audit->denials, record);
}
