#include "audit/write/line.h"

#include "base/json.h"
#include "base/text.h"

/* A line is written directly, since a JSON object would cost more than the request that it logs. */
static void put_key(struct buffer *line, const char *key)
{
    size_t length = strlen(key);
    uint8_t *at = buffer_reserve(line, length + strlen(",\"\":"));
    at = mempcpy(mempcpy(mempcpy(at, ",\"", 2), key, length), "\":", 2);
    line->length = (size_t)(at - line->data);
}

void line_put_text(struct buffer *line, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    put_key(line, key);
    json_write_text(text, line);
}

void line_put_number(struct buffer *line, const char *key, uint64_t number)
{
    put_key(line, key);
    buffer_add_decimal(line, number);
}

struct buffer *line_begin(struct audit *audit, const char *event)
{
    struct buffer *line = &audit->line;
    int64_t now = clock_ms();
    if (audit->time_ms != now)
        text_time_now(audit->time);
    audit->time_ms = now;
    buffer_drop(line, line->length);
    buffer_add_text(line, "{\"version\":1");
    line_put_text(line, "time", audit->time);
    line_put_text(line, "event", event);
    line_put_text(line, "sandbox", audit->sandbox);
    line_put_text(line, "tenant", audit->tenant);
    line_put_text(line, "job", audit->job);
    return line;
}
