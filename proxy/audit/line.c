#include "proxy/audit/line.h"

#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <unistd.h>

/* A line is written directly, since a JSON object would cost more than the request that it logs. */
void line_put_text(struct buffer *line, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    buffer_add_text(line, ",\"");
    buffer_add_text(line, key);
    buffer_add_text(line, "\":");
    json_write_text(text, line);
}

struct buffer *line_begin(struct audit *audit, const char *event)
{
    struct buffer *line = &audit->line;
    char now[TEXT_TIME_SIZE];
    text_time_now(now);
    buffer_drop(line, line->length);
    buffer_add_text(line, audit->torn ? "\n{\"version\":1" : "{\"version\":1");
    line_put_text(line, "time", now);
    line_put_text(line, "event", event);
    line_put_text(line, "sandbox", audit->sandbox);
    line_put_text(line, "tenant", audit->tenant);
    line_put_text(line, "job", audit->job);
    return line;
}

/* One write for each line, so that the lines of several sandboxes never mix. */
bool line_write(struct audit *audit)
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

bool line_write_decision(struct audit *audit, const struct record *record)
{
    struct buffer *line = line_begin(audit, "decision");
    const struct target *target = &record->target;
    line_put_text(line, "decision",
                  record->reason == REASON_ALLOWED ? "allow"
                  : record_is_failure(record)      ? "error"
                                                   : "deny");
    line_put_text(line, "reason", reason_code(record->reason));
    line_put_text(line, "via", record->via);
    line_put_text(line, "host", target->name.text);
    line_put_text(
        line, "address",
        address_format(target_is_name(target) ? &record->address : &target->address).text);
    if (target->port) {
        buffer_add_text(line, ",\"port\":");
        buffer_add_decimal(line, target->port);
    }
    if (record->rule) {
        line_put_text(line, "rule", record->rule->pattern.text);
        line_put_text(line, "rule_origin", record->rule->origin);
    }
    if (record->port_rule)
        line_put_text(line, "rule_origin", record->port_rule->origin);
    if (record->upstream)
        line_put_text(line, "upstream", target_format(record->upstream).text);
    line_put_text(line, "vetting", record->delegated ? "delegated" : NULL);
    line_put_text(line, "request", record->request);
    line_put_text(line, "detail", record->detail);
    return line_write(audit);
}
