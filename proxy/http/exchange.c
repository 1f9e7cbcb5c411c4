#include "proxy/http/exchange.h"

#include "base/text.h"
#include "proxy/http/authority.h"
#include "proxy/http/origin.h"
#include "proxy/http/refusal.h"

#include <stdlib.h>

struct exchange *exchange_new(struct flow *flow, struct head *request)
{
    struct exchange *exchange = xalloc(sizeof *exchange);
    exchange->flow = flow;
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
    fields_free(&half->trailers);
    *half = (struct half){0};
}

void exchange_free(struct exchange **exchange)
{
    if (!*exchange)
        return;
    origin_abandon(*exchange);
    half_free(&(*exchange)->request);
    half_free(&(*exchange)->response);
    head_free(&(*exchange)->interim);
    channel_free(&(*exchange)->upgraded);
    free(*exchange);
    *exchange = NULL;
}

void exchange_start(struct exchange *exchange)
{
    struct record *record = &exchange->record;
    authority_check(exchange->flow, &exchange->request.head, record);
    if (record->reason != REASON_ALLOWED) {
        audit_refusal(exchange->flow->proxy->audit, record);
        exchange_answer(exchange, record);
    } else if (audit_grant(exchange->flow->proxy->audit, record)) {
        origin_submit(exchange);
    } else {
        record->reason = REASON_LOG_FAILED;
        exchange_answer(exchange, record);
    }
}

void exchange_request_data(struct exchange *exchange, struct buffer *data)
{
    if (exchange->origin)
        buffer_move(&exchange->request.body, data, data->length);
    buffer_drop(data, data->length);
    exchange_wake_origin(exchange);
}

void exchange_request_end(struct exchange *exchange)
{
    exchange->request.ended = true;
    exchange_wake_origin(exchange);
}

void exchange_wake_origin(const struct exchange *exchange)
{
    if (exchange->origin && exchange->origin->channel)
        channel_wake(exchange->origin->channel);
}

void exchange_response_head(struct exchange *exchange, struct head *head)
{
    bool interim = head->status < 200 && head->status != 101;
    struct head *slot = interim ? &exchange->interim : &exchange->response.head;
    head_free(slot);
    *slot = *head;
    *head = (struct head){0};
    exchange->response.has_head = !interim;
    exchange_wake_client(exchange);
}

void exchange_response_data(struct exchange *exchange, struct buffer *data)
{
    buffer_move(&exchange->response.body, data, data->length);
    exchange_wake_client(exchange);
}

void exchange_response_end(struct exchange *exchange)
{
    exchange->response.ended = true;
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
    text_copy(record->detail, sizeof record->detail, detail ? detail : "");
    audit_refusal(exchange->flow->proxy->audit, record);
    exchange_answer(exchange, record);
}

void exchange_answer(struct exchange *exchange, const struct record *refusal)
{
    struct half *response = &exchange->response;
    origin_abandon(exchange);
    buffer_free(&exchange->request.body);
    exchange_wake_client(exchange);
    /* What a server did send is passed on, as it would be without the proxy. */
    if (exchange->answered || (response->has_head && record_is_failure(refusal))) {
        exchange->broken = true;
        return;
    }
    half_free(response);
    refusal_build(refusal, &response->head, &response->body);
    const char *method = exchange->request.head.method;
    if (method && text_equal(method, "HEAD"))
        buffer_free(&response->body);
    response->has_head = response->ended = true;
}
