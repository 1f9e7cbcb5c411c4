/*
 * HTTP/2 for the witness's server. Fields may be compressed, so they are scanned once decoded. Like
 * a careless front, it checks nothing, and hands each request on as HTTP/1.1 to be routed.
 */
#include "canary/witness/servers/servers.h"

#include "base/text.h"
#include "canary/witness/servers/requests.h"

#include <nghttp2/nghttp2.h>

struct downgrade {
    struct connection *conn;
    struct buffer target, fields; /* of the head that is being read */
    struct requests requests;
    struct buffer body; /* a server has only one */
    bool wants_body;    /* the latest request does */
    int32_t framed; /* the stream that `requests` has, if its head says how its body is framed */
};

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *context)
{
    struct downgrade *downgrade = context;
    const char *field = (const char *)name;
    (void)session, (void)frame, (void)flags;
    connection_scan(downgrade->conn, downgrade->conn->sighting.site, name, name_length);
    connection_scan(downgrade->conn, downgrade->conn->sighting.site, value, value_length);
    if (downgrade->target.length + downgrade->fields.length > REQUEST_HEAD_MAX)
        return 0;
    if (text_equal(field, ":path"))
        buffer_add(&downgrade->target, value, value_length);
    else
        buffer_format(&downgrade->fields, "%s: %s\r\n",
                      text_equal(field, ":authority") ? "host" : field, (const char *)value);
    return 0;
}

static void hand_on(struct downgrade *downgrade, int32_t stream)
{
    AUTO_FREE char *head = xformat("GET %s HTTP/1.1\r\n%s\r\n", buffer_text(&downgrade->target),
                                   buffer_text(&downgrade->fields));
    bool framed = head_has(head, "content-length", "") || head_has(head, "transfer-encoding", "");
    downgrade->framed = framed ? stream : 0;
    requests_free(&downgrade->requests);
    requests_feed(&downgrade->requests, (const uint8_t *)head, strlen(head));
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t size, void *context)
{
    struct downgrade *downgrade = context;
    (void)session, (void)flags;
    if (stream == downgrade->framed)
        requests_feed(&downgrade->requests, bytes, size);
    return 0;
}

static void on_head(void *context, const char *head)
{
    struct connection *conn = ((struct downgrade *)context)->conn;
    conn->server->on_head(conn, head);
}

/* Of the response only the body is kept, and the status is always 200. */
static bool on_request(void *context, const char *head)
{
    struct downgrade *downgrade = context;
    AUTO_FREE char *response = downgrade->conn->server->respond(downgrade->conn, head);
    const char *end = response ? strstr(response, "\r\n\r\n") : NULL;
    downgrade->wants_body = end && !strstr(head, "\n:method: HEAD\r");
    if (downgrade->wants_body && !downgrade->body.length)
        buffer_add_text(&downgrade->body, end + strlen("\r\n\r\n"));
    return true;
}

static ssize_t read_body(nghttp2_session *session, int32_t stream, uint8_t *bytes, size_t room,
                         uint32_t *flags, nghttp2_data_source *source, void *context)
{
    struct buffer *body = &((struct downgrade *)context)->body;
    size_t size = size_min(room, body->length);
    (void)session, (void)stream, (void)source;
    if (size)
        memcpy(bytes, body->data, size);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

static void respond(nghttp2_session *session, const struct downgrade *downgrade, int32_t stream)
{
    bool with_body = downgrade->wants_body && downgrade->body.length;
    AUTO_FREE char *length = xformat("%zu", downgrade->body.length);
    const nghttp2_nv fields[] = {
        {(uint8_t *)":status", (uint8_t *)"200", 7, 3, 0},
        {(uint8_t *)"content-length", (uint8_t *)length, 14, strlen(length), 0}};
    const nghttp2_data_provider body = {.read_callback = read_body};
    nghttp2_submit_response(session, stream, fields, with_body ? 2 : 1, with_body ? &body : NULL);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct downgrade *downgrade = context;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        hand_on(downgrade, frame->hd.stream_id);
    buffer_free(&downgrade->target);
    buffer_free(&downgrade->fields);
    if ((frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        respond(session, downgrade, frame->hd.stream_id);
    return 0;
}

static nghttp2_session *start_session(struct downgrade *downgrade)
{
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *option;
    nghttp2_session *session;
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0);
    REQUIRE(nghttp2_option_new(&option) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_option_set_no_http_messaging(option, 1);
    REQUIRE(nghttp2_session_server_new2(&session, callbacks, downgrade, option) == 0);
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session, 0, NULL, 0);
    return session;
}

void connection_serve_http2(struct connection *conn, struct reader first)
{
    struct downgrade downgrade = {conn,
                                  .requests = {on_head, on_request, &downgrade, .stopped = false}};
    nghttp2_session *session = start_session(&downgrade);
    for (struct reader in = first;
         in.left && nghttp2_session_mem_recv(session, in.at, in.left) >= 0;
         in = connection_read(conn)) {
        AUTO_BUFFER struct buffer out = {0};
        const uint8_t *bytes;
        for (ssize_t size; (size = nghttp2_session_mem_send(session, &bytes)) > 0;)
            buffer_add(&out, bytes, (size_t)size);
        if (out.length)
            connection_write(conn, out.data, out.length);
    }
    nghttp2_session_del(session);
    requests_free(&downgrade.requests);
    buffer_free(&downgrade.body);
    buffer_free(&downgrade.target);
    buffer_free(&downgrade.fields);
}
