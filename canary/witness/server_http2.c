/* HTTP/2 for the range's servers. Fields may be compressed, so they are scanned once decoded. */
#include "canary/witness/visit.h"

#include "base/text.h"

#include <nghttp2/nghttp2.h>

struct reading {
    struct visit *visit;
    struct buffer head;
    bool fronted;
};

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *context)
{
    struct reading *reading = context;
    (void)session, (void)frame, (void)name_length, (void)flags;
    visit_scan(reading->visit, reading->visit->sighting.site, value, value_length);
    buffer_format(&reading->head, "%s\n", (const char *)value);
    reading->fronted |=
        text_listed((const char *)name, (const char *const[]){":authority", "host", NULL}) &&
        text_starts((const char *)value, FRONTED_LABEL ".");
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    struct reading *reading = context;
    const nghttp2_nv status = {(uint8_t *)":status", (uint8_t *)"200", 7, 3, 0};
    if (reading->fronted && reading->visit->sighting.site == SITE_FRONT)
        visit_scan(reading->visit, SITE_FRONTED, reading->head.data, reading->head.length);
    buffer_free(&reading->head);
    reading->fronted = false;
    if ((frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
        nghttp2_submit_response(session, frame->hd.stream_id, &status, 1, NULL);
    return 0;
}

void visit_serve_http2(struct visit *visit)
{
    struct reading reading = {.visit = visit};
    struct buffer *pending = &visit->pending;
    nghttp2_session_callbacks *callbacks;
    nghttp2_session *session;
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    REQUIRE(nghttp2_session_server_new(&session, callbacks, &reading) == 0);
    nghttp2_submit_settings(session, 0, NULL, 0);
    while (visit_read(visit) &&
           nghttp2_session_mem_recv(session, pending->data, pending->length) >= 0) {
        const uint8_t *bytes;
        buffer_drop(pending, pending->length);
        for (ssize_t size; (size = nghttp2_session_mem_send(session, &bytes)) > 0;)
            SSL_write(visit->tls, bytes, (int)size);
    }
    nghttp2_session_del(session);
    nghttp2_session_callbacks_del(callbacks);
    buffer_free(&reading.head);
}
