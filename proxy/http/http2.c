#include "proxy/http/http2.h"

#include "base/text.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum {
    STREAMS_MAX = 100,
    QUEUE_MAX = 5000,
    CONNECTION_WINDOW = 1 << 30
};

/* Header tables hold secrets and tokens, so nghttp2's memory is wiped as ours is. */
static void *allocate(size_t size, void *context)
{
    (void)context;
    return malloc(size);
}

static void *allocate_zeroed(size_t count, size_t size, void *context)
{
    (void)context;
    return calloc(count, size);
}

static void forget(void *memory, void *context)
{
    (void)context;
    memory_forget(memory);
}

static void *reallocate(void *memory, size_t size, void *context)
{
    void *moved = xresize(NULL, size, 1);
    if (memory)
        memcpy(moved, memory, size_min(size, malloc_usable_size(memory)));
    forget(memory, context);
    return moved;
}

nghttp2_session *http2_session_new(nghttp2_session_callbacks *callbacks, bool server, void *context)
{
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, HTTP2_WINDOW},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HEAD_MAX},
        {server ? NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS : NGHTTP2_SETTINGS_ENABLE_PUSH,
         server ? STREAMS_MAX : 0},
    };
    nghttp2_session *session;
    nghttp2_option *options;
    nghttp2_mem memory = {NULL, allocate, forget, allocate_zeroed, reallocate};
    REQUIRE(nghttp2_option_new(&options) == 0);
    nghttp2_option_set_no_auto_window_update(options, 1);
#if NGHTTP2_VERSION_NUM >= 0x013200
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, !server);
#endif
    REQUIRE((server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
                &session, callbacks, context, options, &memory) == 0 &&
            nghttp2_submit_settings(session, 0, settings, COUNT(settings)) == 0 &&
            nghttp2_session_set_local_window_size(session, 0, 0, CONNECTION_WINDOW) == 0);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return session;
}

bool http2_receive(nghttp2_session *session, struct channel *channel)
{
    if (channel_fill(channel, CHANNEL_WINDOW))
        channel_wake(channel);
    if (channel->in.length == 0)
        return !channel->ended;
    ssize_t used = nghttp2_session_mem_recv(session, channel->in.data, channel->in.length);
    buffer_drop(&channel->in, channel->in.length);
    /* A peer that never reads must not be able to queue replies without end. */
    return used >= 0 && nghttp2_session_get_outbound_queue_size(session) < QUEUE_MAX;
}

bool http2_send(nghttp2_session *session, struct channel *channel)
{
    ssize_t size = 1;
    for (const uint8_t *bytes; size > 0 && channel->out.length < CHANNEL_WINDOW;)
        if ((size = nghttp2_session_mem_send(session, &bytes)) > 0)
            buffer_add(&channel->out, bytes, (size_t)size);
    if (channel_flush(channel) && size > 0)
        channel_wake(channel);
    channel_trim(channel);
    return size >= 0 && !channel->unwritable &&
           (nghttp2_session_want_read(session) || nghttp2_session_want_write(session));
}

/* Whatever passes here may be written as HTTP/1.1, so it is held to that syntax too. */
bool http2_take_field(struct http2_stream *stream, const uint8_t *name, size_t name_length,
                      const uint8_t *value, size_t value_length)
{
    const char *key = (const char *)name, *text = (const char *)value;
    bool pseudo = key[0] == ':';
    stream->field_bytes += name_length + value_length + 4;
    if (stream->field_bytes > HEAD_MAX || stream->fields.count == FIELDS_MAX ||
        !http_is_token(key + pseudo, name_length - pseudo) || !http_is_value(text, value_length) ||
        (pseudo && strpbrk(text, " \t")) ||
        (text_equal(key, ":method") && !http_is_token(text, value_length)) ||
        (text_equal(key, ":status") && text[0] == '0'))
        return false;
    for (size_t i = 0; text_equal(key, "cookie") && i < stream->fields.count; i++) {
        struct field_line *line = &stream->fields.items[i];
        if (text_equal(line->name, key)) { /* RFC 9113, section 8.2.3 */
            text_replace(&line->value, xformat("%s; %s", line->value, text));
            return true;
        }
    }
    fields_add(&stream->fields, key, text);
    return true;
}

static char *extract(struct fields *fields, const char *name)
{
    const char *value = fields_get(fields, name);
    if (!value)
        return NULL;
    char *copy = xstrdup(value);
    fields_remove(fields, name);
    return copy;
}

void http2_take_trailers(struct http2_stream *stream, struct fields *trailers)
{
    fields_remove_hop_by_hop(&stream->fields);
    fields_free(trailers);
    *trailers = stream->fields;
    stream->fields = (struct fields){0};
    stream->field_bytes = 0;
}

void http2_take_head(struct http2_stream *stream, bool has_body, struct head *head)
{
    struct fields *fields = &stream->fields;
    AUTO_FREE char *status = extract(fields, ":status");
    AUTO_FREE char *length = extract(fields, "content-length");
    *head = (struct head){.status = status ? (int)strtol(status, NULL, 10) : 0};
    head->method = extract(fields, ":method");
    head->path = extract(fields, ":path");
    head->authority = extract(fields, ":authority");
    head->host = extract(fields, "host");
    head->has_length = length && text_number(length, strlen(length), INT64_MAX, &head->length);
    head->streamed = has_body && !head->has_length;
    fields_remove(fields, ":scheme");
    http2_take_trailers(stream, &head->fields);
}

void http2_note_data(nghttp2_session *session, struct http2_stream *stream, size_t size)
{
    /* One stalled stream must not stall the others, so the connection's window is never held. */
    nghttp2_session_consume_connection(session, size);
    if (stream)
        stream->unacknowledged += size;
}

size_t http2_open_window(nghttp2_session *session, struct http2_stream *stream,
                         const struct half *half)
{
    size_t waiting = half->body.length - size_min(half->body.length, CHANNEL_WINDOW);
    size_t gone = stream->unacknowledged - size_min(stream->unacknowledged, waiting);
    if (gone)
        nghttp2_session_consume_stream(session, stream->id, gone);
    stream->unacknowledged -= gone;
    return gone;
}

static void list_add(struct http2_list *list, const char *name, const char *value)
{
    *APPEND(list->items, list->count) = (nghttp2_nv){
        (uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static void list_fields(struct http2_list *list, const struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++)
        list_add(list, fields->items[i].name, fields->items[i].value);
}

void http2_list_head(struct http2_list *list, const struct head *head)
{
    *list = (struct http2_list){0};
    text_decimal(list->status, (uint64_t)head->status);
    text_decimal(list->length, head->length);
    if (head->method) {
        list_add(list, ":method", head->method);
        list_add(list, ":scheme", "https");
        list_add(list, ":authority", head->host);
        list_add(list, ":path", head->path);
    } else {
        list_add(list, ":status", list->status);
    }
    list_fields(list, &head->fields);
    if (head->has_length && head->status != 204 && (head->method || head->status >= 200))
        list_add(list, "content-length", list->length);
}

ssize_t http2_read_half(nghttp2_session *session, struct http2_stream *stream, struct half *half,
                        uint8_t *out, size_t size, uint32_t *flags)
{
    size = size_min(size, half->body.length);
    if (size) {
        memcpy(out, half->body.data, size);
        buffer_drop(&half->body, size);
    }
    if (half->body.length || !half->ended) {
        stream->waiting = size == 0;
        return size ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (half->trailers.count) {
        struct http2_list list = {0};
        list_fields(&list, &half->trailers);
        if (nghttp2_submit_trailer(session, stream->id, list.items, list.count) == 0)
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        free(list.items);
    }
    return (ssize_t)size;
}

void http2_resume(nghttp2_session *session, struct http2_stream *stream, const struct half *half)
{
    if (!stream->waiting || (half->body.length == 0 && !half->ended))
        return;
    stream->waiting = false;
    nghttp2_session_resume_data(session, stream->id);
}
