#include "proxy/http/exchange.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/request.h"
#include "proxy/http/filter.h"
#include "proxy/http/origin.h"
#include "proxy/http/pool.h"
#include "proxy/http/replay.h"
#include "proxy/http/window.h"
#include "proxy/io/tls.h"

#include <string.h>

enum {
    INTERIMS_MAX = 64
};

struct exchange *exchange_new(struct flow *flow, struct head *request)
{
    struct exchange *exchange = xalloc(sizeof *exchange);
    exchange->flow = flow;
    LIST_INSERT_HEAD(&flow->proxy->exchanges, exchange, all);
    flow->proxy->exchange_count++;
    exchange->record.via = "http";
    if (flow->rule) {
        exchange->record.target = flow->target;
        exchange->record.rule = flow->rule;
    }
    exchange->request.head = *request;
    exchange->request.has_head = true;
    *request = (struct head){0};
    return exchange;
}

static void half_free(struct half *half)
{
    head_free(&half->head);
    buffer_free(&half->body);
    buffer_free(&half->piece);
    fields_free(&half->trailers);
    *half = (struct half){0};
}

static void log_end(struct exchange *exchange)
{
    struct audit *audit = exchange->flow->proxy->audit;
    if (queue_commit(audit, &exchange->grant))
        audit_queue_end(audit, &exchange->record, &exchange->traffic, &exchange->end);
    exchange->traffic.began = 0;
}

void exchange_commit_end(const struct exchange *exchange)
{
    queue_commit(exchange->flow->proxy->audit, &exchange->end);
}

void exchange_free(struct exchange **exchange)
{
    if (!*exchange)
        return;
    exchange_free(&(*exchange)->subrequest);
    origin_abandon(*exchange);
    log_end(*exchange);
    exchange_commit_end(*exchange);
    LIST_REMOVE(*exchange, all);
    (*exchange)->flow->proxy->exchange_count--;
    filter_release(*exchange);
    replay_give_up(*exchange);
    window_release(*exchange);
    half_free(&(*exchange)->request);
    half_free(&(*exchange)->response);
    buffer_free(&(*exchange)->held);
    head_free(&(*exchange)->interim);
    channel_free(&(*exchange)->upgraded);
    fields_free(&(*exchange)->stream.fields);
    inspection_free(&(*exchange)->inspection);
    memory_forget(*exchange);
    *exchange = NULL;
}

bool exchange_client_speaks_http2(const struct exchange *exchange)
{
    const SSL *tls = exchange->flow->client->tls;
    return tls && tls_chose_http2(tls);
}

static bool is_inspected(const struct exchange *exchange)
{
    return exchange->inspection.record != NULL;
}

static bool spend(struct exchange *exchange, uint64_t size)
{
    if (budgets_spend(&exchange->flow->proxy->budgets, exchange->record.rule, size, clock_ms()))
        return true;
    AUTO_FREE char *detail =
        exchange->traffic.began ? NULL : xformat("%ju bytes more", (uintmax_t)size);
    exchange_refuse(exchange, REASON_MAX_SENT, detail);
    return false;
}

/* A body of known length is paid for first, so that one over the limit is not sent in part. */
void exchange_forward(struct exchange *exchange)
{
    struct head *request = &exchange->request.head;
    if (!spend(exchange, request_size(request) + request->length))
        return;
    if (!audit_queue_grant(exchange->flow->proxy->audit, &exchange->record, &exchange->grant)) {
        exchange_answer(exchange, &exchange->record);
        return;
    }
    denials_add_dropped(&exchange->flow->proxy->audit->denials, &exchange->record);
    exchange->traffic.began = clock_ms();
    audit_count(exchange->flow->proxy->audit, &exchange->traffic, exchange->request.body.length, 0);
    if (is_inspected(exchange))
        inspection_sign(&exchange->inspection, request, &exchange->request.body);
    pool_submit(exchange);
}

static void begin_inspection(struct exchange *exchange)
{
    struct proxy *proxy = exchange->flow->proxy;
    exchange->inspection = (struct inspection){
        .record = &exchange->record,
        .policy = proxy->policy,
        .issued = &proxy->issued,
        .fetches = &proxy->fetches,
        .secure = exchange->flow->client->tls != NULL,
    };
}

/* What --audit waives is sent as the workload gave it, and with no credential of ours. */
static enum reason inspect_as_given(struct exchange *exchange, struct head *given)
{
    static char every[] = "**", origin[] = AUDITING_ORIGIN;
    static const struct rule rule = {
        {PATTERN_ANY_LABELS, every, .name = ""}, ACCESS_WRITE, .audits = true, .origin = origin};
    struct head *request = &exchange->request.head;
    head_free(request);
    *request = *given;
    *given = (struct head){0};
    inspection_free(&exchange->inspection);
    begin_inspection(exchange);
    exchange->inspection.path = xstrdup(request->path);
    exchange->inspection.routed =
        policy_tells_requests_apart(exchange->inspection.policy, &exchange->record.target);
    exchange->record.rule = &rule;
    exchange->record.dropped = (struct dropped){0};
    return inspection_request(&exchange->inspection, request);
}

static enum reason inspect(struct exchange *exchange)
{
    struct proxy *proxy = exchange->flow->proxy;
    struct record *record = &exchange->record;
    struct head *request = &exchange->request.head;
    struct head given = proxy->policy->audits ? head_copy(request) : (struct head){0};
    begin_inspection(exchange);
    /* The query is left out of the log, because a signed one is as good as a password. */
    text_copy(record->request, sizeof record->request - 1, request->method);
    size_t used = (size_t)(stpcpy(strchr(record->request, '\0'), " ") - record->request);
    text_copy(record->request + used,
              size_min(sizeof record->request - used, strcspn(request->path, "?") + 1),
              request->path);
    enum reason reason = inspection_choose_rule(&exchange->inspection, request);
    exchange->inspection.credential = ruleset_credential(proxy->ruleset, record->rule);
    if (reason == REASON_ALLOWED)
        reason = inspection_request(&exchange->inspection, request);
    if (exchange_waive(exchange, reason))
        reason = inspect_as_given(exchange, &given);
    record->waived &= reason == REASON_ALLOWED;
    head_free(&given);
    return reason;
}

void exchange_start(struct exchange *exchange)
{
    struct record *record = &exchange->record;
    struct head *request = &exchange->request.head;
    if (request->path)
        text_replace(&request->path, url_make_ascii(request->path));
    if (!authority_check(exchange->flow, request, record))
        return;
    if (record->reason == REASON_ALLOWED && exchange->flow->proxy->exchange_count > LIMIT_REQUESTS)
        record->reason = REASON_REQUEST_LIMIT;
    bool expects = fields_list(&request->fields, "expect", "100-continue");
    if (record->reason == REASON_ALLOWED && rule_is_inspected(record->rule))
        record->reason = inspect(exchange);
    if (record->reason != REASON_ALLOWED)
        exchange_refuse(exchange, record->reason, record->detail);
    else if (exchange->inspection.filter)
        filter_start(exchange, expects);
    else
        exchange_forward(exchange);
}

void exchange_request_data(struct exchange *exchange, struct buffer *data)
{
    if (filter_is_holding(exchange))
        filter_add(exchange, data);
    else if (exchange->origin && head_has_body(&exchange->request.head) &&
             (!exchange->request.head.streamed || spend(exchange, data->length))) {
        audit_count(exchange->flow->proxy->audit, &exchange->traffic, data->length, 0);
        buffer_move(&exchange->request.body, data, data->length);
    }
    buffer_drop(data, data->length);
    exchange_wake_origin(exchange);
}

/* The request's record may be written already, but the summary can still name what is dropped. */
static void filter_trailers(struct exchange *exchange)
{
    struct half *request = &exchange->request;
    if (exchange->origin)
        exchange->record.dropped = (struct dropped){0};
    inspection_request_trailers(&exchange->inspection, &request->head, &request->trailers);
    if (exchange->origin)
        denials_add_dropped(&exchange->flow->proxy->audit->denials, &exchange->record);
}

void exchange_request_end(struct exchange *exchange)
{
    struct half *request = &exchange->request;
    request->ended = true;
    if (is_inspected(exchange) && request->trailers.count)
        filter_trailers(exchange);
    if (filter_is_holding(exchange))
        filter_add(exchange, NULL);
    else if (exchange->answer_waits)
        exchange_answer(exchange, &exchange->record);
    else if (exchange->origin && spend(exchange, fields_size(&request->trailers)))
        exchange_wake_origin(exchange);
}

void exchange_wake_origin(const struct exchange *exchange)
{
    if (exchange->origin && exchange->origin->channel)
        channel_wake(exchange->origin->channel);
}

enum reason exchange_response_head(struct exchange *exchange, struct head *head)
{
    refusal_remove_fields(&head->fields);
    enum reason reason = is_inspected(exchange) ? inspection_response(&exchange->inspection,
                                                                      &exchange->request.head, head)
                                                : REASON_ALLOWED;
    exchange->retried = true; /* the server has seen the request */
    replay_give_up(exchange);
    if (exchange->request.body.length == 0)
        filter_release(exchange);
    if (head->status < 200 && ++exchange->interims > INTERIMS_MAX)
        reason = REASON_BAD_RESPONSE;
    if (reason != REASON_ALLOWED) {
        head_free(head);
        return reason;
    }
    bool interim = head->status < 200 && head->status != 101;
    struct head *slot = interim ? &exchange->interim : &exchange->response.head;
    head_free(slot);
    *slot = *head;
    *head = (struct head){0};
    exchange->response.has_head = !interim;
    exchange->withheld = !interim && exchange->inspection.is_gzipped;
    exchange->traffic.status = interim ? 0 : slot->status;
    exchange_wake_client(exchange);
    return reason;
}

void exchange_response_data(struct exchange *exchange, struct buffer *data)
{
    audit_count(exchange->flow->proxy->audit, &exchange->traffic, 0, data->length);
    if (is_inspected(exchange))
        inspection_response_data(&exchange->inspection, &exchange->request.head, data);
    buffer_move(&exchange->response.body, data, data->length);
    exchange_wake_client(exchange);
}

void exchange_response_end(struct exchange *exchange)
{
    struct half *response = &exchange->response;
    refusal_remove_fields(&response->trailers);
    if (is_inspected(exchange))
        inspection_response_end(&exchange->inspection, &exchange->request.head, &response->body,
                                &response->trailers);
    response->ended = true;
    if (exchange->request.ended && !exchange->withheld)
        log_end(exchange);
    exchange_wake_client(exchange);
}

void exchange_wake_client(const struct exchange *exchange)
{
    channel_wake(exchange->flow->client);
}

void exchange_refuse(struct exchange *exchange, enum reason reason, const char *detail)
{
    struct record *record = &exchange->record;
    record->reason = reason;
    record->waived = false;
    text_copy(record->detail, sizeof record->detail, detail ? detail : "");
    audit_refusal(exchange->flow->proxy->audit, record);
    exchange_answer(exchange, record);
}

void exchange_answer(struct exchange *exchange, const struct record *refusal)
{
    struct half *response = &exchange->response;
    queue_commit(exchange->flow->proxy->audit, &exchange->grant);
    exchange_free(&exchange->subrequest);
    origin_abandon(exchange);
    buffer_free(&exchange->request.body);
    exchange_wake_client(exchange);
    if (exchange->withheld) {
        exchange->withheld = exchange->abrupt = response->has_head = false;
        buffer_free(&exchange->held);
        filter_release(exchange);
    }
    /* What a server did send is passed on, as it would be without the proxy. */
    if (exchange->answered || (response->has_head && record_is_failure(refusal))) {
        /* Trailers that never reached their end have not been searched for the secret. */
        if (!response->ended)
            fields_free(&response->trailers);
        /* A server that was told of the client's close did not stop of its own accord. */
        if (is_inspected(exchange) && refusal->reason == REASON_BAD_RESPONSE &&
            !exchange->client_ended)
            inspection_response_cut(&exchange->inspection);
        exchange->broken = true;
        return;
    }
    half_free(response);
    refusal_build(refusal, &response->head, &response->body);
    if (exchange->answer_waits)
        filter_word_refusal(exchange);
    const char *method = exchange->request.head.method;
    if (method && text_equal(method, "HEAD"))
        buffer_free(&response->body);
    response->has_head = response->ended = true;
}
