/* The fields of the lines that tell of a decision, and of the end of what it allowed. */
#include "audit/write/line.h"

#include "base/json.h"

static void put_dropped(struct buffer *line, const struct dropped *dropped)
{
    if (dropped->count == 0)
        return;
    buffer_add_text(line, ",\"dropped\":[");
    for (size_t i = 0; i < dropped->count; i++) {
        buffer_add_text(line, i ? "," : "");
        json_write_text(dropped->items[i].name, line);
    }
    /* No header can have this name. */
    buffer_add_text(line, dropped->more ? ",\"(more)\"]" : "]");
}

static void put_list(struct buffer *line, const char *key, const struct strings *list)
{
    if (!list || list->count == 0)
        return;
    buffer_format(line, ",\"%s\":[", key);
    for (size_t i = 0; i < list->count; i++) {
        buffer_add_text(line, i ? "," : "");
        json_write_text(list->items[i], line);
    }
    buffer_add_text(line, "]");
}

static void put_target(struct buffer *line, const struct record *record)
{
    const struct target *target = &record->target;
    line_put_text(line, "via", record->via);
    line_put_text(line, "host", target->name.text);
    line_put_text(
        line, "address",
        address_format(target_is_name(target) ? &record->address : &target->address).text);
    if (target->port)
        line_put_number(line, "port", target->port);
}

void line_end(struct audit *audit, const struct record *record, const struct traffic *traffic,
              int64_t ms)
{
    struct buffer *line = line_begin(audit, "end");
    put_target(line, record);
    line_put_text(line, "request", record->request);
    if (traffic->status)
        line_put_number(line, "status", (uint64_t)traffic->status);
    line_put_number(line, "sent", traffic->sent);
    line_put_number(line, "received", traffic->received);
    line_put_number(line, "ms", (uint64_t)ms);
}

void line_decision(struct audit *audit, const struct record *record)
{
    struct buffer *line = line_begin(audit, "decision");
    line_put_text(line, "decision", record_decision(record));
    line_put_text(line, "reason",
                  reason_code(record_is_waived(record) ? record->waiver : record->reason));
    put_target(line, record);
    if (record->rule) {
        line_put_text(line, "rule", record->rule->pattern.text);
        line_put_text(line, "rule_origin", record->rule->origin);
    }
    if (record->port_rule)
        line_put_text(line, "rule_origin", record->port_rule->origin);
    if (record->upstream)
        line_put_text(line, "upstream", target_format(record->upstream).text);
    line_put_text(line, "vetting", record->delegated ? "delegated" : NULL);
    buffer_add_text(line, record->early ? ",\"early\":true" : "");
    line_put_text(line, "request", record->request);
    line_put_text(line, "url", record->url);
    if (record->reason == REASON_ALLOWED)
        put_dropped(line, &record->dropped);
    put_list(line, "refs", record->refs);
    put_list(line, "values", record->values);
    line_put_text(line, "detail", record->detail);
}
