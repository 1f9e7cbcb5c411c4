/* Writes HTTP/1.1 from parsed messages, so that the framing is always the proxy's own. */
#include "proxy/http/http1.h"

static void write_field(const char *name, const char *value, struct buffer *out)
{
    buffer_add_text(out, name);
    buffer_add_text(out, ": ");
    buffer_add_text(out, value);
    buffer_add_text(out, "\r\n");
}

static void write_length(uint64_t length, struct buffer *out)
{
    buffer_add_text(out, "Content-Length: ");
    buffer_add_decimal(out, length);
    buffer_add_text(out, "\r\n");
}

static void write_fields(const struct fields *fields, struct buffer *out)
{
    for (size_t i = 0; i < fields->count; i++)
        write_field(fields->items[i].name, fields->items[i].value, out);
}

static void write_rest(const struct head *head, bool old_peer, struct buffer *out)
{
    write_fields(&head->fields, out);
    if (head->streamed && !old_peer)
        write_field("Transfer-Encoding", "chunked", out);
    else if (head->has_length && !head->streamed)
        write_length(head->length, out);
    if (head->websocket)
        buffer_add_text(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (head->last)
        write_field("Connection", "close", out);
    else if (old_peer)
        write_field("Connection", "keep-alive", out);
    buffer_add_text(out, "\r\n");
}

void http1_write_request(const struct head *request, struct buffer *out)
{
    buffer_add_text(out, request->method);
    buffer_add_text(out, " ");
    buffer_add_text(out, request->path);
    buffer_add_text(out, " HTTP/1.1\r\n");
    write_field("Host", request->host, out);
    write_rest(request, false, out);
}

/* HTTP/2 has no phrase, and botocore cannot read an answer to Expect that has none. */
static const char *phrase_of(const struct head *response)
{
    if (response->phrase)
        return response->phrase;
    return response->status < 200 ? "Continue" : response->status < 400 ? "OK" : "Error";
}

void http1_write_response(const struct head *response, struct buffer *out)
{
    buffer_add_text(out, "HTTP/1.1 ");
    buffer_add_decimal(out, (uint64_t)response->status);
    buffer_add_text(out, " ");
    buffer_add_text(out, phrase_of(response));
    buffer_add_text(out, "\r\n");
    write_rest(response, response->old, out);
}

void http1_write_content(struct buffer *content, size_t size, bool chunked, struct buffer *out)
{
    if (size == 0)
        return;
    if (chunked)
        buffer_format(out, "%zx\r\n", size);
    buffer_move(out, content, size);
    if (chunked)
        buffer_add_text(out, "\r\n");
}

void http1_write_last_chunk(const struct fields *trailers, struct buffer *out)
{
    buffer_add_text(out, "0\r\n");
    write_fields(trailers, out);
    buffer_add_text(out, "\r\n");
}
