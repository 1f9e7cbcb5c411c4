#include "audit/write/recent.h"

#include "audit/fix.h"
#include "base/text.h"

enum {
    RECENT_MAX = 32
};

static json_t *describe(const struct record *record)
{
    const struct target *target = &record->target;
    AUTO_FREE char *explanation = record_explain(record);
    AUTO_FREE char *fix = fix_propose(record);
    json_t *entry = json_object();
    json_put_text(entry, "decision", record->waived ? "would-deny" : record_decision(record));
    json_put_text(entry, "reason", reason_code(record->reason));
    json_put_text(entry, "host",
                  target_is_name(target) ? target->name.text
                                         : address_format(&target->address).text);
    if (target->port)
        json_put_number(entry, "port", target->port);
    json_put_text(entry, "request", record->request);
    json_put_text(entry, "why", explanation);
    json_put_text(entry, "fix", fix);
    return entry;
}

void recent_add(struct recent *recent, const struct record *record)
{
    /* Who tried to call the workload is not its business. */
    if (text_equal(record->via, "inbound") || text_equal(record->via, "publish"))
        return;
    char now[TEXT_TIME_SIZE];
    AUTO_FREE char *key =
        xformat("%d %s %s %s", record->reason, target_format(&record->target).text, record->request,
                record->detail);
    recent->by_key = recent->by_key ? recent->by_key : json_object();
    json_t *entry = json_incref(json_object_get(recent->by_key, key));
    entry = entry ? entry : describe(record);
    text_time_now(now);
    json_put_text(entry, "time", now);
    json_put_number(entry, "times", json_get_number(entry, "times") + 1);
    json_object_del(recent->by_key, key);
    json_object_set_new_nocheck(recent->by_key, key, entry);
    if (json_object_size(recent->by_key) > RECENT_MAX)
        json_object_del(recent->by_key, json_object_iter_key(json_object_iter(recent->by_key)));
}

void recent_format(const struct recent *recent, struct buffer *out)
{
    AUTO_JSON json_t *list = json_array();
    const char *key;
    json_t *entry;
    json_object_foreach (recent->by_key, key, entry)
        json_array_insert(list, 0, entry);
    json_write(list, JSON_INDENT(2), out);
}

void recent_free(struct recent *recent)
{
    json_decref(recent->by_key);
    recent->by_key = NULL;
}
