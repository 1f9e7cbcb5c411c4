#include "proxy/http/exchange.h"

#include "audit/fix.h"
#include "base/text.h"

static int status_for(const struct record *record, const char **phrase)
{
    static const struct {
        enum reason reason;
        int status;
        const char *phrase;
    } special[] = {
        {REASON_BAD_REQUEST, 400, "Bad Request"},
        {REASON_CLIENT_TIMEOUT, 408, "Request Timeout"},
        {REASON_BODY_TOO_LARGE, 413, "Content Too Large"},
        {REASON_HOST_MISMATCH, 421, "Misdirected Request"},
        {REASON_HEAD_TOO_LARGE, 431, "Request Header Fields Too Large"},
        {REASON_REQUEST_LIMIT, 503, "Service Unavailable"},
        {REASON_LOG_LIMIT, 503, "Service Unavailable"},
        {REASON_LOG_FAILED, 503, "Service Unavailable"},
    };
    if (record->as_not_found) {
        *phrase = "Not Found";
        return 404;
    }
    /* On this, the Codex CLI turns to plain requests at once. */
    if (record->reason == REASON_UPGRADE && rule_checks_json(record->rule)) {
        *phrase = "Upgrade Required";
        return 426;
    }
    for (size_t i = 0; i < COUNT(special); i++) {
        if (special[i].reason == record->reason) {
            *phrase = special[i].phrase;
            return special[i].status;
        }
    }
    *phrase = record_is_failure(record) ? "Bad Gateway" : "Forbidden";
    return record_is_failure(record) ? 502 : 403;
}

void refusal_build(const struct record *record, struct head *head, struct buffer *body)
{
    AUTO_FREE char *explanation = record_explain(record);
    AUTO_FREE char *advice = fix_propose(record);
    struct target_text target = target_format(&record->target);
    const char *phrase;
    buffer_format(body, "egress: %s: %s [%s]\n%s\n", target.text[0] ? target.text : "this request",
                  explanation, reason_code(record->reason), advice);
    *head = (struct head){.has_length = true, .length = body->length};
    head->status = status_for(record, &phrase);
    head->phrase = xstrdup(phrase);
    head->last = record->reason == REASON_BAD_REQUEST;
    fields_add(&head->fields, "Content-Type", "text/plain; charset=utf-8");
    fields_add(&head->fields, "X-Content-Type-Options", "nosniff");
    fields_add(&head->fields, "Cache-Control", "no-store");
    fields_add(&head->fields, "Egress-Reason", reason_code(record->reason));
    fields_add(&head->fields, "Egress-Fix", advice);
}

void refusal_remove_fields(struct fields *fields)
{
    fields_remove(fields, "Egress-Reason");
    fields_remove(fields, "Egress-Fix");
}

bool exchange_waive(struct exchange *exchange, enum reason reason)
{
    static const bool of_a_rule[REASON_COUNT] = {
        [REASON_METHOD] = true,      [REASON_PATH] = true,         [REASON_PATH_TOO_LONG] = true,
        [REASON_QUERY] = true,       [REASON_GRAMMAR] = true,      [REASON_UNLOCKED] = true,
        [REASON_REFETCHED] = true,   [REASON_MODULE_FETCH] = true, [REASON_BODY] = true,
        [REASON_UPGRADE] = true,     [REASON_NOT_A_PULL] = true,   [REASON_AMBIGUOUS] = true,
        [REASON_REF] = true,         [REASON_REF_DELETION] = true, [REASON_VALUE] = true,
        [REASON_NOT_A_QUERY] = true, [REASON_BAD_JSON] = true,     [REASON_OWN_CREDENTIAL] = true};
    struct proxy *proxy = exchange->flow->proxy;
    struct record *record = &exchange->record;
    if (!proxy->policy->audits || !of_a_rule[reason])
        return false;
    record->reason = record->waiver = reason;
    record->waived = true;
    denials_add(&proxy->audit->denials, record);
    record->reason = REASON_ALLOWED;
    return true;
}

bool exchange_tell_denials(struct exchange *exchange)
{
    const struct head *request = &exchange->request.head;
    struct half *response = &exchange->response;
    if (exchange->flow->rule || request->authority || !text_equal(request->method, "GET") ||
        !text_equal(request->path, "/denials"))
        return false;
    recent_format(&exchange->flow->proxy->audit->denials.recent, &response->body);
    response->head =
        (struct head){.status = 200, .has_length = true, .length = response->body.length};
    fields_add(&response->head.fields, "Content-Type", "application/json");
    fields_add(&response->head.fields, "Cache-Control", "no-store");
    return response->has_head = response->ended = true;
}
