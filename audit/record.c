#include "audit/record.h"

#include "base/buffer.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

bool record_is_failure(const struct record *record)
{
    return record->reason == REASON_RESOLVE_FAILED || record->reason == REASON_CONNECT_FAILED ||
           record->reason == REASON_BAD_RESPONSE || record->reason == REASON_SERVER_TLS ||
           record->reason == REASON_SERVER_CERTIFICATE || record->reason == REASON_ENCODED ||
           record->reason == REASON_UPSTREAM || record->reason == REASON_NO_SECRET ||
           record->reason == REASON_UNDELIVERED;
}

bool record_is_waived(const struct record *record)
{
    return record->reason == REASON_ALLOWED &&
           (record->waived || (record->rule && record->rule->audits));
}

const char *record_decision(const struct record *record)
{
    if (record->reason == REASON_ALLOWED)
        return record_is_waived(record) ? "would-deny" : "allow";
    return record_is_failure(record) ? "error" : "deny";
}

bool record_is_npm_audit(const char *request)
{
    return text_starts(request, "POST ") && strstr(request, "/-/npm/v1/security/");
}

char *record_explain(const struct record *record)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, reason_meaning(record->reason));
    if (record->address.family && target_is_name(&record->target))
        buffer_format(&text, " (%s)", address_format(&record->address).text);
    if (record->detail[0])
        buffer_format(&text, ": %s", record->detail);
    return text_printable(buffer_text(&text));
}

void dropped_add(struct dropped *dropped, const char *name, enum drop_cause cause)
{
    struct drop drop = {.cause = (uint8_t)cause}, *harmless = NULL;
    text_copy(drop.name, sizeof drop.name, name);
    text_map(drop.name, tolower);
    for (struct drop *item = dropped->items; item < dropped->items + dropped->count; item++) {
        if (item->cause == DROP_HARMLESS)
            harmless = item;
        if (!text_equal(item->name, drop.name))
            continue;
        if (item->cause == DROP_HARMLESS)
            *item = drop;
        return;
    }
    if (dropped->count < DROPPED_MAX) {
        dropped->items[dropped->count++] = drop;
        return;
    }
    dropped->more = true;
    if (harmless && cause != DROP_HARMLESS)
        *harmless = drop;
}
