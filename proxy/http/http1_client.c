#include "proxy/http/client.h"

#include "proxy/flow/flow.h"
#include "proxy/http/exchange.h"
#include "proxy/http/filter.h"
#include "proxy/http/http1.h"
#include "proxy/http/origin.h"
#include "proxy/http/pool.h"

enum {
    ARRIVAL_POLL_MS = 20,
    WRITE_MAX = 4 * CHANNEL_WINDOW
};

struct http1_client {
    void (*on_tunnel)(struct flow *flow);
    struct exchange *exchange;
    struct http1_body body;
    bool old;  /* this request was HTTP/1.0 */
    bool last; /* no request may follow it */
};

static void establish(struct flow *flow)
{
    const struct http1_client *http = flow->state;
    flow->rule = http->exchange->record.rule;
    buffer_add_text(&flow->client->out, "HTTP/1.1 200 Connection established\r\n\r\n");
    http->on_tunnel(flow);
}

static void on_dialled(struct flow *flow, const struct record *outcome)
{
    const struct http1_client *http = flow->state;
    http->exchange->record = *outcome;
    if (outcome->reason == REASON_ALLOWED)
        establish(flow);
    else
        exchange_answer(http->exchange, outcome);
}

static void start_connect(struct flow *flow)
{
    struct http1_client *http = flow->state;
    struct exchange *exchange = http->exchange;
    struct record *record = &exchange->record;
    http->last = true; /* what follows a CONNECT is not a request, even if it is refused */
    record->via = "connect";
    if (!authority_check(flow, &exchange->request.head, record))
        return;
    if (record->reason != REASON_ALLOWED) {
        exchange_refuse(exchange, record->reason, record->detail);
        return;
    }
    flow->target = record->target;
    /* For an inspected host, it is each request that is decided and dialled. */
    if (!rule_is_inspected(record->rule))
        flow_dial(flow, "connect");
}

static void start_request(struct flow *flow)
{
    const struct http1_client *http = flow->state;
    if (!http->exchange->request.head.path)
        start_connect(flow);
    else if (!exchange_tell_denials(http->exchange))
        exchange_start(http->exchange);
}

/* Refuses a request that has no usable head, or whose body went wrong. */
static void refuse_stream(struct flow *flow, enum reason reason)
{
    struct http1_client *http = flow->state;
    if (!http->exchange)
        http->exchange = exchange_new(flow, &(struct head){0});
    http->last = true;
    http->body.at = BODY_DONE;
    http->exchange->request.ended = true;
    exchange_refuse(http->exchange, reason, NULL);
}

static bool read_head(struct flow *flow)
{
    struct http1_client *http = flow->state;
    struct head head;
    enum parse result = http1_parse_request(&flow->client->in, &head);
    if (result == PARSE_NEED_MORE) {
        if (flow->client->in.length && !flow->timer)
            flow_deadline(flow, FLOW_CLIENT_WAIT_MS);
        return false;
    }
    flow_deadline(flow, 0);
    if (result != PARSE_DONE) {
        refuse_stream(flow, result == PARSE_TOO_LARGE ? REASON_HEAD_TOO_LARGE : REASON_BAD_REQUEST);
        return true;
    }
    *http = (struct http1_client){http->on_tunnel, .body = http1_request_body(&head),
                                  .old = head.old, .last = head.last};
    head.last = false;
    head.websocket &= !head_has_body(&head);
    http->exchange = exchange_new(flow, &head);
    start_request(flow);
    return true;
}

static bool read_body(struct flow *flow)
{
    struct http1_client *http = flow->state;
    struct exchange *exchange = http->exchange;
    struct channel *client = flow->client;
    if (exchange->request.ended && client->ended && !client->in.length && !exchange->client_ended) {
        exchange->client_ended = true;
        exchange_wake_origin(exchange);
    }
    if (exchange->request.ended || half_is_full(&exchange->request))
        return false;
    struct buffer *content = &exchange->request.piece;
    size_t before = client->in.length;
    enum parse result = http1_parse_body(&http->body, &client->in, client->ended, content,
                                         &exchange->request.trailers);
    if (result != PARSE_DONE && result != PARSE_NEED_MORE) {
        refuse_stream(flow, REASON_BAD_REQUEST);
        return true;
    }
    if (content->length)
        exchange_request_data(exchange, content);
    if (result == PARSE_DONE)
        exchange_request_end(exchange);
    return result == PARSE_DONE || client->in.length < before;
}

static void write_head(const struct flow *flow, struct buffer *out)
{
    struct http1_client *http = flow->state;
    struct exchange *exchange = http->exchange;
    struct head *head = &exchange->response.head;
    /* A refused body is not worth reading to its end, and may be waiting for a 100. */
    bool refused = exchange->record.reason != REASON_ALLOWED;
    http->last |=
        head->last || (http->old && head->streamed) || (refused && !exchange->request.ended);
    head->last = http->last;
    head->old = http->old;
    /* Clients differ on a close with no close_notify, so each is left to judge it. */
    if (head->to_close && flow->client->tls)
        head->streamed = false;
    http1_write_response(head, out);
    exchange->answered = true;
}

static bool write_response(struct flow *flow)
{
    struct http1_client *http = flow->state;
    struct exchange *exchange = http->exchange;
    struct half *response = &exchange->response;
    struct buffer *out = &flow->client->out;
    size_t before = out->length;
    if (before >= CHANNEL_WINDOW)
        return false;
    if (exchange->interim.status) {
        exchange->interim.last = exchange->interim.old = false;
        if (!http->old)
            http1_write_response(&exchange->interim, out);
        head_free(&exchange->interim);
        exchange_wake_origin(exchange);
    }
    if (response->has_head && !exchange->answered && !exchange->withheld)
        write_head(flow, out);
    if (exchange->answered && response->body.length) {
        /* Only what leaves the half counts as taken, so a full window must not leave at once. */
        http1_write_content(&response->body, size_min(response->body.length, WRITE_MAX),
                            response->head.streamed && !http->old, out);
        exchange_wake_origin(exchange);
    }
    return out->length > before;
}

/* Ends an exchange whose response is all written. The flow may move to another stage. */
static void finish(struct flow *flow)
{
    struct http1_client *http = flow->state;
    struct exchange *exchange = http->exchange;
    const struct half *response = &exchange->response;
    if (exchange->broken) {
        linger_reset(flow, flow->client);
        return;
    }
    if (exchange->upgraded) {
        flow->target = exchange->record.target;
        flow->rule = exchange->record.rule;
        flow->websocket_path = exchange->inspection.path;
        exchange->inspection.path = NULL;
        channel_free(&flow->server);
        flow_adopt(flow, exchange->upgraded);
        exchange->upgraded = NULL;
        relay_start(flow);
        return;
    }
    if (response->head.streamed && !http->old)
        http1_write_last_chunk(&response->trailers, &flow->client->out);
    if (http->last || !exchange->request.ended) {
        flow->client->shuts_abruptly = exchange->abrupt;
        linger_close(flow);
        return;
    }
    exchange_free(&http->exchange);
    channel_wake(flow->client);
}

/* If the server said anything after a close, the kernel would drop what it has yet to send. */
static bool has_arrived(const struct exchange *exchange)
{
    const struct channel *server = exchange->origin ? exchange->origin->channel : NULL;
    return exchange->delivered && (!server || channel_is_settled(server));
}

static void step(struct flow *flow)
{
    struct http1_client *http = flow->state;
    struct channel *client = flow->client;
    bool progress = channel_fill(client, HEAD_MAX);
    if (flow->awaits_admission)
        start_request(flow);
    else if (!http->exchange && client->out.length < CHANNEL_WINDOW)
        progress |= read_head(flow);
    const struct exchange *exchange = http->exchange;
    if (exchange && exchange->record.reason == REASON_ALLOWED && !exchange->request.head.path &&
        !flow->dial) {
        establish(flow);
        return;
    }
    if (exchange && !flow->awaits_admission) {
        progress |= read_body(flow);
        filter_advance(http->exchange);
        exchange_commit_end(exchange);
        progress |= write_response(flow);
    }
    progress |= channel_flush(client);
    /* No event says that the last byte was acknowledged. */
    if (client->reset && exchange && exchange->delivered)
        flow_deadline(flow, ARRIVAL_POLL_MS);
    if (client->unwritable || (client->reset && (!exchange || has_arrived(exchange))))
        flow_reset(flow);
    else if (exchange && exchange->answered && !exchange->response.body.length &&
             (exchange->response.ended || exchange->broken))
        finish(flow);
    else if (progress)
        channel_wake(client);
    else if (!exchange && client->ended && client->out.length < CHANNEL_WINDOW)
        linger_close(flow);
    else if (!exchange)
        channel_trim(client);
}

static void expire(struct flow *flow)
{
    const struct http1_client *http = flow->state;
    if (flow->client->reset && http->exchange)
        step(flow);
    else
        refuse_stream(flow, REASON_CLIENT_TIMEOUT);
}

static bool is_busy(const struct flow *flow)
{
    const struct http1_client *http = flow->state;
    const struct exchange *exchange = http->exchange;
    return !flow->client->ended || (exchange && exchange->origin && !has_arrived(exchange));
}

static bool is_resting(const struct flow *flow)
{
    const struct http1_client *http = flow->state;
    return !http->exchange;
}

static void release(struct flow *flow)
{
    struct http1_client *http = flow->state;
    exchange_free(&http->exchange);
    pool_forget_client(flow);
}

void http1_client_start(struct flow *flow)
{
    static const struct stage stage = {
        step, expire, is_busy, release, sizeof(struct http1_client), on_dialled, is_resting};
    flow_advance(flow, &stage);
}

void http1_client_start_proxy(struct flow *flow, void (*on_tunnel)(struct flow *flow))
{
    http1_client_start(flow);
    ((struct http1_client *)flow->state)->on_tunnel = on_tunnel;
}
