/*
 * What both sides of HTTP/2 share. nghttp2 checks the framing and the pseudo-headers. Windows are
 * opened by hand, only as a half is emptied, which is what slows a sender to its reader's pace.
 */
#pragma once

#include "base/text.h"
#include "proxy/http/exchange.h"

#include <nghttp2/nghttp2.h>

/*
 * Each stream starts with this, and a client's stays so. It has to fit in the sockets' buffers,
 * since curl 7.88 sends part of an upload twice when a write would block.
 */
enum {
    HTTP2_WINDOW = 64 << 10
};

/* Takes and frees `callbacks`, and queues our settings. */
nghttp2_session *http2_session_new(nghttp2_session_callbacks *callbacks, bool server,
                                   void *context);

/* Feeds the session, and sends what it has. False when the connection is of no more use. */
bool http2_receive(nghttp2_session *session, struct channel *channel);
bool http2_send(nghttp2_session *session, struct channel *channel);

/* Adds one received field. False if the stream must be reset. */
bool http2_take_field(struct http2_stream *stream, const uint8_t *name, size_t name_length,
                      const uint8_t *value, size_t value_length);

/* Moves the fields that were received into a head, or into trailers. */
void http2_take_head(struct http2_stream *stream, bool has_body, struct head *head);
void http2_take_trailers(struct http2_stream *stream, struct fields *trailers);

/* Accounts for received bytes, and opens the window by those that have left `half`, which it gives.
 */
void http2_note_data(nghttp2_session *session, struct http2_stream *stream, size_t size);
size_t http2_open_window(nghttp2_session *session, struct http2_stream *stream,
                         const struct half *half);

/* The head as a list for nghttp2, on the heap. It borrows the head's text. */
struct http2_list {
    nghttp2_nv *items;
    size_t count;
    char status[TEXT_DECIMAL_SIZE], length[TEXT_DECIMAL_SIZE];
};
void http2_list_head(struct http2_list *list, const struct head *head);

/* The body of a data source's callback, which reads from `half`. */
ssize_t http2_read_half(nghttp2_session *session, struct http2_stream *stream, struct half *half,
                        uint8_t *out, size_t size, uint32_t *flags);

/* Lets the data source be asked again, if it was waiting and `half` now has something. */
void http2_resume(nghttp2_session *session, struct http2_stream *stream, const struct half *half);
