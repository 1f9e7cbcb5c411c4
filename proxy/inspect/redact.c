#include "proxy/inspect/redact.h"

#include <string.h>

enum {
    HOLD_FROM = 4
};

static void overwrite(const char *secret, uint8_t *bytes, size_t size)
{
    size_t length = strlen(secret);
    const uint8_t *end = bytes + size;
    for (uint8_t *at = bytes; (at = memmem(at, (size_t)(end - at), secret, length)); at += length)
        memset(at, '*', length);
}

void redact_text(const char *secret, char *text)
{
    if (secret && text)
        overwrite(secret, (uint8_t *)text, strlen(text));
}

void redact_stream(struct redactor *redactor, struct buffer *part)
{
    const char *secret = redactor->secret;
    struct buffer *stream = &redactor->tail;
    if (!secret || part->length == 0)
        return;
    buffer_move(stream, part, part->length);
    overwrite(secret, stream->data, stream->length);
    size_t begun = size_min(strlen(secret) - 1, stream->length);
    while (begun && memcmp(stream->data + stream->length - begun, secret, begun) != 0)
        begun--;
    size_t tail = stream->length - begun, upto = begun < HOLD_FROM ? stream->length : tail;
    if (upto > redactor->released) {
        buffer_add(part, stream->data + redactor->released, upto - redactor->released);
        redactor->released = upto;
    }
    buffer_drop(stream, tail);
    redactor->released -= tail;
}

void redact_finish(struct redactor *redactor, struct buffer *out)
{
    buffer_drop(&redactor->tail, redactor->released);
    buffer_move(out, &redactor->tail, redactor->tail.length);
    buffer_free(&redactor->tail);
    redactor->released = 0;
}
