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
