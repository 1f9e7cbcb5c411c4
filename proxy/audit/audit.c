#include "proxy/audit/audit.h"

#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    AUDIT_VERSION = 1
};

static json_t *begin_line(const struct audit *audit, const char *event)
{
    char now[TEXT_TIME_SIZE];
    text_time_now(now);
    json_t *line = json_object();
    json_put_number(line, "version", AUDIT_VERSION);
    json_put_text(line, "time", now);
    json_put_text(line, "event", event);
    json_put_text(line, "sandbox", audit->sandbox);
    json_put_text(line, "tenant", audit->tenant);
    json_put_text(line, "job", audit->job);
    return line;
}

/* One write for each line, so that the lines of several sandboxes never mix. */
static bool write_line(struct audit *audit, json_t *line)
{
    AUTO_BUFFER struct buffer text = {0};
    if (audit->torn)
        buffer_add_text(&text, "\n");
    struct log_chain next = log_chain_write(&audit->chain, line, &text);
    errno = ENOSPC; /* what a short write means */
    ssize_t written = TEMP_FAILURE_RETRY(write(audit->fd, text.data, text.length));
    if (written > 0)
        audit->torn = text.data[written - 1] != '\n';
    /* A line that lacks only its line feed is a whole record. */
    if (written >= (ssize_t)text.length - 1)
        audit->chain = next;
    return written == (ssize_t)text.length;
}

void audit_free(struct audit *audit)
{
    fd_close(&audit->fd);
    free(audit->tenant);
    free(audit->job);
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
    AUTO_JSON json_t *line = begin_line(audit, audit->started ? "reload" : "start");
    json_put_text(line, "policy", digest);
    json_put_number(line, "rules", (int64_t)policy->rule_count);
    if (write_line(audit, line))
        return audit->started = true;
    error_set_errno(error, "cannot write the audit log");
    return fail_remedy(error, "Make room for it, or choose another with --log");
}

void audit_event(struct audit *audit, const char *event)
{
    AUTO_JSON json_t *line = begin_line(audit, event);
    write_line(audit, line);
}

static bool write_decision(struct audit *audit, const struct record *record)
{
    AUTO_JSON json_t *line = begin_line(audit, "decision");
    const struct target *target = &record->target;
    json_put_text(line, "decision",
                  record->reason == REASON_ALLOWED ? "allow"
                  : record_is_failure(record)      ? "error"
                                                   : "deny");
    json_put_text(line, "reason", reason_code(record->reason));
    json_put_text(line, "via", record->via);
    json_put_text(line, "host", target->name.text);
    json_put_text(
        line, "address",
        address_format(target_is_name(target) ? &record->address : &target->address).text);
    if (target->port)
        json_put_number(line, "port", target->port);
    if (record->rule) {
        json_put_text(line, "rule", record->rule->pattern.text);
        json_put_text(line, "rule_origin", record->rule->origin);
    }
    if (record->port_rule)
        json_put_text(line, "rule_origin", record->port_rule->origin);
    if (record->upstream)
        json_put_text(line, "upstream", target_format(record->upstream).text);
    json_put_text(line, "vetting", record->delegated ? "delegated" : NULL);
    json_put_text(line, "request", record->request);
    json_put_text(line, "detail", record->detail);
    return write_line(audit, line);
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
