/* HTTP/1.1's syntax: reading it, and writing it afresh. */
#pragma once

#include "base/buffer.h"
#include "base/net/head.h"
#include "base/reader.h"

/* On PARSE_DONE these fill `head` and remove its bytes from `in`. Otherwise both are unchanged. */
enum parse http1_parse_request(struct buffer *in, struct head *head);
enum parse http1_parse_response(struct buffer *in, struct head *head);

/* Where a reader is in a body. */
struct http1_body {
    enum {
        BODY_DONE,
        BODY_LENGTH,
        BODY_TO_CLOSE,
        CHUNK_SIZE,
        CHUNK_DATA,
        CHUNK_END,
        TRAILERS
    } at;
    uint64_t left;
    bool lax; /* it is a server's */
};

struct http1_body http1_request_body(const struct head *request);

/* May mark the response as streamed and last, when only the close can end it. */
struct http1_body http1_response_body(const struct head *request, struct head *response);

/*
 * Moves the content in `in` to `out`, without its framing. `ended` says that `in` is all there is.
 */
enum parse http1_parse_body(struct http1_body *body, struct buffer *in, bool ended,
                            struct buffer *out, struct fields *trailers);

/* The request must have a `host`. */
void http1_write_request(const struct head *request, struct buffer *out);

/* With `old` set, a streamed body is left to end with the connection. */
void http1_write_response(const struct head *response, struct buffer *out);

/* Moves the start of `content` to `out`. */
void http1_write_content(struct buffer *content, size_t size, bool chunked, struct buffer *out);
void http1_write_last_chunk(const struct fields *trailers, struct buffer *out);
