#include "tests/unit/unit.h"

#include "proxy/http/http1.h"

/* What would be forwarded of a request that arrives `step` bytes at a time, or NULL. */
static char *forward(const char *request, size_t step)
{
    AUTO_BUFFER struct buffer in = {0};
    AUTO_BUFFER struct buffer content = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct head head = {0};
    struct fields trailers = {0};
    struct http1_body body = {0};
    enum parse result = PARSE_NEED_MORE;
    while (*request && result == PARSE_NEED_MORE) {
        size_t size = size_min(step, strlen(request));
        buffer_add(&in, request, size);
        request += size;
        if (!head.method && (result = http1_parse_request(&in, &head)) == PARSE_DONE)
            body = http1_request_body(&head);
        if (head.method)
            result = http1_parse_body(&body, &in, false, &content, &trailers);
    }
    assert_int_not_equal(result, PARSE_NEED_MORE);
    if (result == PARSE_DONE) {
        http1_write_request(&head, &out);
        http1_write_content(&content, content.length, head.streamed, &out);
        if (head.streamed)
            http1_write_last_chunk(&trailers, &out);
    }
    head_free(&head);
    fields_free(&trailers);
    return result == PARSE_DONE ? xstrdup(buffer_text(&out)) : NULL;
}

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

TEST(requests_are_written_afresh)
{
    const char *const rows[][2] = {
        {"GET http://a?x HTTP/1.1\r\nX:  1 \r\nhost: a\r\n\r\n",
         "GET /?x HTTP/1.1\r\nHost: a\r\nX: 1\r\n\r\n"},
        {POST "content-length: 002\r\n\r\nhi", POST "Content-Length: 2\r\n\r\nhi"},
        {CHUNKED "01;x=y\r\nh\r\n1\r\ni\r\n0\r\nT: 1\r\nHost: b\r\n\r\n",
         CHUNKED "2\r\nhi\r\n0\r\nT: 1\r\n\r\n"},
        {POST "Connection: x, host, content-length\r\nX: 1\r\nContent-Length: 1\r\n\r\n!",
         POST "Content-Length: 1\r\n\r\n!"},
        {POST "Connection: upgrade\r\nUpgrade: h2c\r\nProxy-Authorization: x\r\n\r\n", POST "\r\n"},
    };
    for (size_t i = 0; i < 2 * COUNT(rows); i++) {
        AUTO_FREE char *forwarded = forward(rows[i / 2][0], i % 2 ? 1 : 1000);
        assert_row(forwarded && text_equal(forwarded, rows[i / 2][1]), rows[i / 2][0]);
    }
}

TEST(ambiguous_requests_are_refused)
{
    const char *const rows[] = {
        POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
        POST "Content-Length: +1\r\n\r\n",
        POST "Content-Length: 1, 1\r\n\r\n",
        POST "Content-Length: 99999999999999999999\r\n\r\n",
        POST "Content-Length : 1\r\n\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        POST "Transfer-Encoding: \vchunked\r\n\r\n",
        POST "Host: b\r\n\r\n",
        POST "X: 1\r\n folded\r\n\r\n",
        POST "X: 1\nY: 2\r\n\r\n",
        POST "X: 1\rY: 2\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        "GET / HTTP/1.1\r\n\r\n",
        "GET  / HTTP/1.1\r\nHost: a\r\n\r\n",
        "GET x HTTP/1.1\r\nHost: a\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\n",
        CHUNKED "0x1\r\n",
        CHUNKED "\r\n",
        CHUNKED "1\nx\r\n",
        CHUNKED "1\r\nxyz",
        CHUNKED "10000000000000001\r\n",
    };
    for (size_t i = 0; i < 2 * COUNT(rows); i++) {
        AUTO_FREE char *forwarded = forward(rows[i / 2], i % 2 ? 1 : 1000);
        assert_row(!forwarded, rows[i / 2]);
    }
}

TEST(a_head_has_a_limit)
{
    AUTO_BUFFER struct buffer in = {0};
    struct head head;
    buffer_format(&in, POST "X: %*s\r\n", HEAD_MAX - 100, "");
    assert_int_equal(http1_parse_request(&in, &head), PARSE_NEED_MORE);
    buffer_format(&in, "Y: %100s\r\n\r\n", "");
    assert_int_equal(http1_parse_request(&in, &head), PARSE_TOO_LARGE);
}

RUN_TESTS(T(requests_are_written_afresh), T(ambiguous_requests_are_refused), T(a_head_has_a_limit))
