#include "proxy/http/origin.h"

#include "proxy/http/replay.h"
#include "proxy/http/window.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct http2_origin {
    nghttp2_session *session;
    bool leaving; /* the server has sent GOAWAY */
    /* Timed by our first SETTINGS, since TCP's own figure ends at any proxy on the way. */
    int64_t started, round_trip_ms;
};

/* By search, not by nghttp2's user data, so that an exchange which has left cannot be found. */
static struct exchange *find(const struct origin *origin, int32_t id)
{
    struct exchange *exchange;
    TAILQ_FOREACH (exchange, &origin->exchanges, link)
        if (id && exchange->stream.id == id)
            return exchange;
    return NULL;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *origin)
{
    struct exchange *exchange = find(origin, frame->hd.stream_id);
    (void)session, (void)flags;
    while (value_length && isblank(value[value_length - 1]))
        value_length--;
    for (; value_length && isblank(*value); value++)
        value_length--;
    /* nghttp2 ends each value with a NUL, so only one that was cut short needs a copy. */
    AUTO_FREE char *cut =
        value[value_length] ? memcpy(xalloc(value_length + 1), value, value_length) : NULL;
    return !exchange || http2_take_field(&exchange->stream, name, name_length,
                                         cut ? (const uint8_t *)cut : value, value_length)
               ? 0
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static enum reason take_head(struct exchange *exchange, bool ends)
{
    struct head head;
    http2_take_head(&exchange->stream, !ends, &head);
    if (response_is_bodiless(&exchange->request.head, &head))
        head.streamed = false;
    else if (ends)
        head.has_length = true;
    return exchange_response_head(exchange, &head);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *origin)
{
    struct exchange *exchange = find(origin, frame->hd.stream_id);
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM,
         headers = frame->hd.type == NGHTTP2_HEADERS;
    enum reason reason = REASON_ALLOWED;
    (void)session;
    struct http2_origin *http = ((struct origin *)origin)->state;
    http->leaving |= frame->hd.type == NGHTTP2_GOAWAY;
    if (frame->hd.type == NGHTTP2_SETTINGS && frame->hd.flags & NGHTTP2_FLAG_ACK)
        http->round_trip_ms = clock_ms() - http->started;
    if (!exchange || (!headers && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (headers && exchange->response.has_head)
        http2_take_trailers(&exchange->stream, &exchange->response.trailers);
    else if (headers)
        reason = take_head(exchange, ends);
    if (reason != REASON_ALLOWED)
        exchange_refuse(exchange, reason, NULL);
    else if (ends)
        exchange_response_end(exchange);
    return 0;
}

static int on_sent(nghttp2_session *session, const nghttp2_frame *frame, void *origin)
{
    const struct http2_origin *http = ((struct origin *)origin)->state;
    bool opens = frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
    struct exchange *exchange = opens ? find(origin, frame->hd.stream_id) : NULL;
    if (exchange) {
        exchange->written = true;
        window_open(session, exchange, http->round_trip_ms);
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t size, void *origin)
{
    struct exchange *exchange = find(origin, id);
    (void)flags;
    http2_note_data(session, exchange ? &exchange->stream : NULL, size);
    if (!exchange)
        return 0;
    buffer_add(&exchange->response.piece, bytes, size);
    exchange_response_data(exchange, &exchange->response.piece);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    struct origin *origin = context;
    struct exchange *exchange = find(origin, id);
    (void)session;
    if (!exchange)
        return 0;
    origin_release(exchange);
    if (exchange->response.ended)
        origin->used = true;
    else if (code != NGHTTP2_REFUSED_STREAM || !origin_resend(exchange))
        exchange_refuse(exchange, REASON_BAD_RESPONSE, nghttp2_http2_strerror(code));
    return 0;
}

static ssize_t read_request(nghttp2_session *session, int32_t id, uint8_t *out, size_t size,
                            uint32_t *flags, nghttp2_data_source *source, void *origin)
{
    struct exchange *exchange = find(origin, id);
    (void)source;
    if (!exchange)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (exchange->request.body.length)
        exchange_wake_client(exchange);
    ssize_t taken =
        http2_read_half(session, &exchange->stream, &exchange->request, out, size, flags);
    if (taken > 0)
        replay_keep(exchange, out, (size_t)taken);
    return taken;
}

static void start(struct origin *origin)
{
    struct http2_origin *http = origin->state;
    nghttp2_session_callbacks *callbacks;
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
    http->started = clock_ms();
    http->session = http2_session_new(callbacks, false, origin);
}

static bool advance(const struct http2_origin *http, struct exchange *exchange)
{
    nghttp2_session *session = http->session;
    struct http2_stream *stream = &exchange->stream;
    REQUIRE(exchange_is_logged(exchange));
    if (stream->id == 0) {
        const struct head *head = &exchange->request.head;
        nghttp2_data_provider body = {.read_callback = read_request};
        struct http2_list list;
        http2_list_head(&list, head);
        stream->id = nghttp2_submit_request(session, NULL, list.items, list.count,
                                            head_has_body(head) ? &body : NULL, NULL);
        free(list.items);
    }
    if (stream->id < 0)
        return false;
    window_advance(session, exchange, http->round_trip_ms);
    http2_resume(session, stream, &exchange->request);
    return true;
}

static void step(struct origin *origin)
{
    const struct http2_origin *http = origin->state;
    struct exchange *exchange;
    bool alive = http2_receive(http->session, origin->channel);
    TAILQ_FOREACH (exchange, &origin->exchanges, link)
        alive = alive && advance(http, exchange);
    if (!alive || !http2_send(http->session, origin->channel)) {
        origin_fail(origin, REASON_BAD_RESPONSE, "it closed the connection");
        return;
    }
    TAILQ_FOREACH (exchange, &origin->exchanges, link) {
        if (!exchange->delivered && origin->channel->out.length == 0 &&
            nghttp2_session_get_stream_local_close(http->session, exchange->stream.id) == 1) {
            exchange->delivered = true;
            exchange_wake_client(exchange);
        }
    }
}

static bool has_room(const struct origin *origin, const struct exchange *exchange)
{
    const struct http2_origin *http = origin->state;
    uint32_t count = 0;
    TAILQ_FOREACH (exchange, &origin->exchanges, link)
        count++;
    return !origin->channel->ended && !http->leaving &&
           count < nghttp2_session_get_remote_settings(http->session,
                                                       NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

static bool abandon(struct origin *origin, struct exchange *exchange)
{
    const struct http2_origin *http = origin->state;
    if (exchange->stream.id > 0)
        nghttp2_submit_rst_stream(http->session, 0, exchange->stream.id, NGHTTP2_CANCEL);
    channel_wake(origin->channel);
    return true;
}

static void release(struct origin *origin)
{
    const struct http2_origin *http = origin->state;
    nghttp2_session_del(http->session);
}

const struct origin_protocol http2_origin = {step,  has_room, abandon, sizeof(struct http2_origin),
                                             start, release};
