#include "proxy/http/origin.h"

#include "base/text.h"
#include "proxy/http/forwarding.h"
#include "proxy/http/http1.h"

struct http1_origin {
    bool head_written, body_written;
    bool head_read;
    bool last; /* the server will close after this response */
    struct http1_body body;
    enum reason refusal; /* of the response's head, if it was refused */
    char detail[sizeof "it answered 999"];
};

static bool write_request(struct origin *origin, struct exchange *exchange)
{
    struct http1_origin *http = origin->state;
    struct half *request = &exchange->request;
    struct channel *server = origin->channel;
    REQUIRE(exchange_is_logged(exchange));
    if (!http->head_written && origin->forwarded)
        forwarding_write_request(origin->proxy->upstream, &origin->target, &request->head,
                                 &server->out);
    else if (!http->head_written)
        http1_write_request(&request->head, &server->out);
    http->head_written = exchange->written = true;
    if (!http->body_written && server->out.length < CHANNEL_WINDOW) {
        if (request->body.length)
            exchange_wake_client(exchange);
        http1_write_content(&request->body, request->body.length, request->head.streamed,
                            &server->out);
        if (request->ended && request->head.streamed)
            http1_write_last_chunk(&request->trailers, &server->out);
        http->body_written = request->ended;
    }
    bool progress = channel_flush(server);
    if (!exchange->delivered && http->body_written && server->out.length == 0) {
        exchange->delivered = true;
        if (exchange->flow->client->ended) /* only then does its side wait for this */
            exchange_wake_client(exchange);
    }
    if (exchange->delivered && exchange->client_ended)
        channel_shut(server);
    return progress;
}

static enum parse read_head(struct origin *origin, struct exchange *exchange)
{
    struct http1_origin *http = origin->state;
    struct head head;
    enum parse result = http1_parse_response(&origin->channel->in, &head);
    if (result != PARSE_DONE)
        return result == PARSE_NEED_MORE && origin->channel->ended ? PARSE_MALFORMED : result;
    head.websocket &= head.status == 101;
    if (head.status == 101 &&
        !(head.websocket && exchange->request.head.websocket && http->body_written)) {
        head_free(&head);
        return PARSE_MALFORMED;
    }
    if (origin->forwarded && forwarding_is_own_reply(&head)) {
        http->refusal = REASON_UPSTREAM;
        exchange->retried = true;
        text_format(http->detail, sizeof http->detail, "it answered %d", head.status);
        head_free(&head);
        return PARSE_MALFORMED;
    }
    if (origin->forwarded)
        forwarding_drop_body(origin->proxy->upstream, &head);
    http->body = http1_response_body(&exchange->request.head, &head);
    http->head_read = head.status >= 200 || head.status == 101;
    http->last = head.last;
    enum reason reason = exchange_response_head(exchange, &head);
    if (reason != REASON_ALLOWED) {
        http->refusal = reason;
        return PARSE_MALFORMED;
    }
    channel_wake(origin->channel);
    return http->head_read ? PARSE_DONE : PARSE_NEED_MORE;
}

/* PARSE_DONE once the whole response is in the exchange. */
static enum parse read_response(struct origin *origin, struct exchange *exchange)
{
    struct http1_origin *http = origin->state;
    struct channel *server = origin->channel;
    if (exchange->interim.status || half_is_full(&exchange->response))
        return PARSE_NEED_MORE;
    enum parse result = http->head_read ? PARSE_DONE : read_head(origin, exchange);
    if (result != PARSE_DONE)
        return result;
    struct buffer *content = &exchange->response.piece;
    size_t before = server->in.length;
    bool cut_off = (server->reset || server->unwritable) && http->body.at == BODY_TO_CLOSE;
    result = http1_parse_body(&http->body, &server->in, server->ended, content,
                              &exchange->response.trailers);
    if (content->length)
        exchange_response_data(exchange, content);
    if (server->in.length < before)
        channel_wake(server);
    return cut_off ? PARSE_MALFORMED : result;
}

static void finish(struct origin *origin, struct exchange *exchange)
{
    struct http1_origin *http = origin->state;
    struct channel *server = origin->channel;
    bool reusable = exchange->delivered && !http->last && !server->shut && !server->unwritable &&
                    !origin->for_upgrade;
    origin_release(exchange);
    if (exchange->response.head.status == 101) {
        channel_park(server);
        exchange->upgraded = server;
        origin->channel = NULL;
        reusable = false;
    }
    exchange->abrupt = exchange->response.head.to_close && server->ended_abruptly;
    exchange_response_end(exchange);
    if (!reusable) {
        origin_close(origin);
        return;
    }
    *http = (struct http1_origin){0};
    origin->used = true;
    channel_wake(server);
}

static void step(struct origin *origin)
{
    const struct http1_origin *http = origin->state;
    struct exchange *exchange = TAILQ_FIRST(&origin->exchanges);
    struct channel *server = origin->channel;
    if (!exchange) {
        channel_fill(server, HEAD_MAX);
        channel_trim(server);
        if (server->in.length || server->ended)
            origin_close(origin);
        return;
    }
    if (origin->forwarded && !http->head_written &&
        !forwarding_can_carry(&exchange->request.head)) {
        exchange_refuse(exchange, REASON_UPSTREAM, "this request needs a CONNECT");
        return;
    }
    bool progress = write_request(origin, exchange);
    progress |= channel_fill(server, HEAD_MAX);
    enum parse result = read_response(origin, exchange);
    if (result == PARSE_DONE)
        finish(origin, exchange);
    else if (http->refusal)
        origin_fail(origin, http->refusal, http->detail);
    else if (result != PARSE_NEED_MORE)
        origin_fail(origin, REASON_BAD_RESPONSE, server->ended ? "it closed the connection" : NULL);
    else if (progress)
        channel_wake(server);
}

static bool has_room(const struct origin *origin, const struct exchange *exchange)
{
    if (!TAILQ_EMPTY(&origin->exchanges))
        return false;
    /*
     * The server's close may have arrived since the loop last looked. Most requests need not care.
     */
    origin->channel->readable |= !request_is_repeatable(&exchange->request.head);
    if (channel_fill(origin->channel, HEAD_MAX))
        channel_wake(origin->channel);
    return origin->channel->in.length == 0 && !origin->channel->ended;
}

static bool abandon(struct origin *origin, struct exchange *exchange)
{
    /* What is still queued belongs to a request that must not look complete. */
    if (!exchange->delivered)
        channel_arm_reset(origin->channel);
    return false;
}

const struct origin_protocol http1_origin = {step, has_room, abandon,
                                             .state_size = sizeof(struct http1_origin)};
