#include "proxy/http/client.h"

#include "proxy/flow/flow.h"
#include "proxy/http/filter.h"
#include "proxy/http/http2.h"
#include "proxy/http/pool.h"

#include <stdlib.h>

struct request {
    TAILQ_ENTRY(request) link;
    struct http2_stream stream;
    struct exchange *exchange; /* NULL until the head is whole */
    bool reset;
};

struct http2_client {
    nghttp2_session *session;
    TAILQ_HEAD(requests, request) requests;
};

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct http2_client *http = ((struct flow *)context)->state;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct request *request = xalloc(sizeof *request);
    request->stream.id = frame->hd.stream_id;
    TAILQ_INSERT_TAIL(&http->requests, request, link);
    nghttp2_session_set_stream_user_data(session, request->stream.id, request);
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *context)
{
    struct request *request = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    (void)flags;
    if (!request || http2_take_field(&request->stream, name, name_length, value, value_length))
        return 0;
    flow_record(context,
                request->stream.field_bytes > HEAD_MAX ? REASON_HEAD_TOO_LARGE : REASON_BAD_REQUEST,
                "http", NULL);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

/*
 * git with curl 7.88 hangs if a window runs out within the last 2 KiB of a push: curl then asks it
 * for more after its end. A push begins with this request, so its client is sent back by HTTP/1.1.
 */
static void steer_push(nghttp2_session *session, const struct flow *flow, const struct head *head)
{
    if (!head->path || !text_ends(head->path, "/info/refs?service=git-receive-pack"))
        return;
    pins_note_push(&flow->proxy->pins, &flow->target.name);
    nghttp2_submit_goaway(session, 0, nghttp2_session_get_last_proc_stream_id(session),
                          NGHTTP2_NO_ERROR, NULL, 0);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct request *request = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    if (!request || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        struct head head;
        http2_take_head(&request->stream, !ends, &head);
        flow_deadline(context, 0);
        steer_push(session, context, &head);
        request->exchange = exchange_new(context, &head);
        exchange_start(request->exchange);
    } else if (frame->hd.type == NGHTTP2_HEADERS && request->exchange) {
        http2_take_trailers(&request->stream, &request->exchange->request.trailers);
    }
    if (ends && request->exchange)
        exchange_request_end(request->exchange);
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t size, void *context)
{
    struct request *request = nghttp2_session_get_stream_user_data(session, id);
    (void)flags, (void)context;
    http2_note_data(session, request ? &request->stream : NULL, size);
    if (!request || !request->exchange)
        return 0;
    struct buffer *piece = &request->exchange->request.piece;
    buffer_add(piece, bytes, size);
    exchange_request_data(request->exchange, piece);
    return 0;
}

static void request_free(struct http2_client *http, struct request *request)
{
    TAILQ_REMOVE(&http->requests, request, link);
    exchange_free(&request->exchange);
    fields_free(&request->stream.fields);
    free(request);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
    struct request *request = nghttp2_session_get_stream_user_data(session, id);
    (void)code;
    if (request)
        request_free(((struct flow *)context)->state, request);
    return 0;
}

static ssize_t read_response(nghttp2_session *session, int32_t id, uint8_t *out, size_t size,
                             uint32_t *flags, nghttp2_data_source *source, void *context)
{
    struct request *request = source->ptr;
    struct exchange *exchange = request->exchange;
    (void)id, (void)context;
    if (exchange->broken && exchange->response.body.length == 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (exchange->abrupt && exchange->response.body.length == 0)
        exchange_wake_client(exchange);
    exchange_wake_origin(exchange);
    return http2_read_half(session, &request->stream, &exchange->response, out, size, flags);
}

static void submit_heads(nghttp2_session *session, struct request *request)
{
    struct exchange *exchange = request->exchange;
    const struct half *response = &exchange->response;
    struct http2_list list;
    if (exchange->interim.status) {
        http2_list_head(&list, &exchange->interim);
        nghttp2_submit_headers(session, 0, request->stream.id, NULL, list.items, list.count, NULL);
        free(list.items);
        head_free(&exchange->interim);
        exchange_wake_origin(exchange);
    }
    if (!response->has_head || exchange->answered || exchange->withheld)
        return;
    /* gRPC tells a failure by a head that ends the stream, so an empty body must not be added. */
    bool bare = response->ended && response->body.length == 0 && response->trailers.count == 0;
    nghttp2_data_provider body = {.source.ptr = request, .read_callback = read_response};
    http2_list_head(&list, &response->head);
    nghttp2_submit_response(session, request->stream.id, list.items, list.count,
                            bare ? NULL : &body);
    free(list.items);
    exchange->answered = true;
}

static void reset_when_drained(nghttp2_session *session, struct request *request, uint32_t code)
{
    if (!request->stream.waiting || request->reset)
        return;
    request->reset = true;
    nghttp2_submit_rst_stream(session, 0, request->stream.id, code);
}

static void advance(nghttp2_session *session, struct request *request)
{
    struct exchange *exchange = request->exchange;
    filter_advance(exchange);
    exchange_commit_end(exchange);
    /* END_STREAM would say that the response is whole, which nobody knows: RFC 9112, 9.8. */
    if (exchange->abrupt)
        exchange->response.ended = false;
    submit_heads(session, request);
    /* After an early response, a client may still finish its upload before it reads. */
    if (exchange->response.ended && !exchange->origin)
        buffer_free(&exchange->request.body);
    http2_open_window(session, &request->stream, &exchange->request);
    http2_resume(session, &request->stream, &exchange->response);
    if (exchange->broken)
        reset_when_drained(session, request, NGHTTP2_INTERNAL_ERROR);
    else if (exchange->abrupt)
        reset_when_drained(session, request, NGHTTP2_NO_ERROR);
}

/* Nothing else may come in the middle of a head, so only the latest request can lack one. */
static bool lacks_a_head(const struct http2_client *http)
{
    const struct request *latest = TAILQ_LAST(&http->requests, requests);
    return latest && !latest->exchange;
}

static void step(struct flow *flow)
{
    struct http2_client *http = flow->state;
    struct request *request;
    bool alive = http2_receive(http->session, flow->client);
    TAILQ_FOREACH (request, &http->requests, link)
        if (request->exchange)
            advance(http->session, request);
    if (!http2_send(http->session, flow->client) || !alive)
        linger_close(flow);
    else if (!lacks_a_head(http))
        flow_deadline(flow, 0);
    else if (!flow->timer)
        flow_deadline(flow, FLOW_CLIENT_WAIT_MS);
}

static void expire(struct flow *flow)
{
    flow_record(flow, REASON_CLIENT_TIMEOUT, "http", NULL);
    linger_close(flow);
}

static bool is_resting(const struct flow *flow)
{
    const struct http2_client *http = flow->state;
    return TAILQ_EMPTY(&http->requests);
}

static void release(struct flow *flow)
{
    struct http2_client *http = flow->state;
    nghttp2_session_del(http->session);
    for (struct request *request = TAILQ_FIRST(&http->requests), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        request_free(http, request);
    }
    pool_forget_client(flow);
}

void http2_client_start(struct flow *flow)
{
    static const struct stage stage = {.step = step,
                                       .expire = expire,
                                       .release = release,
                                       .is_resting = is_resting,
                                       .state_size = sizeof(struct http2_client)};
    nghttp2_session_callbacks *callbacks;
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    flow_advance(flow, &stage);
    struct http2_client *http = flow->state;
    TAILQ_INIT(&http->requests);
    http->session = http2_session_new(callbacks, true, flow);
}
