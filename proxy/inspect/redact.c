#include "proxy/inspect/redact.h"

#include <ctype.h>
#include <string.h>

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

/* gRPC has a flag and four bytes of length. For WebSocket, see RFC 6455, section 5.2. */
static bool header_is_whole(struct redactor *redactor)
{
    const uint8_t *header = redactor->header;
    bool grpc = redactor->framing == FRAMING_GRPC;
    uint8_t small = header[1] & 127;
    size_t first = grpc ? 1 : 2, digits = grpc ? 4 : small == 127 ? 8 : small == 126 ? 2 : 0;
    size_t mask = !grpc && (header[1] & 128) ? 4 : 0;
    if (redactor->header_length < first + digits + mask)
        return false;
    redactor->left = digits ? 0 : small;
    for (size_t i = 0; i < digits; i++)
        redactor->left = redactor->left << 8 | header[first + i];
    return true;
}

/*
 * Follows the messages through `part`. Gives how many of its last bytes are in an unfinished one.
 */
static size_t follow_messages(struct redactor *redactor, const struct buffer *part, size_t earlier)
{
    size_t unfinished = earlier;
    for (size_t at = 0; at < part->length;) {
        size_t step =
            redactor->left < part->length - at ? (size_t)redactor->left : part->length - at;
        redactor->left -= step;
        if (step == 0) {
            redactor->header[redactor->header_length++] = part->data[at];
            if (header_is_whole(redactor))
                redactor->header_length = 0;
        }
        at += step ? step : 1;
        unfinished = redactor->left ? unfinished + step : 0;
    }
    return unfinished;
}

static bool is_key_character(uint8_t byte)
{
    return isalnum(byte) || (byte && strchr("-_.~+/=:", byte));
}

/*
 * With no framing, a stream can be released up to the last byte that is in no secret of this sort.
 */
static size_t trailing_run(const char *secret, const struct buffer *stream, size_t most)
{
    bool usual = true;
    size_t run = 0;
    for (; *secret; secret++)
        usual &= is_key_character((uint8_t)*secret);
    for (; run < most; run++) {
        uint8_t byte = stream->data[stream->length - 1 - run];
        if (usual ? !is_key_character(byte) : byte < ' ' && byte != '\t')
            break;
    }
    return run;
}

void redact_stream(struct redactor *redactor, struct buffer *part)
{
    struct buffer *held = &redactor->held;
    if (!redactor->secret || part->length == 0)
        return;
    size_t most = size_min(strlen(redactor->secret) - 1, held->length + part->length);
    size_t unfinished = redactor->framing ? follow_messages(redactor, part, held->length) : 0;
    buffer_move(held, part, part->length);
    size_t keep =
        redactor->framing ? size_min(unfinished, most) : trailing_run(redactor->secret, held, most);
    overwrite(redactor->secret, held->data, held->length);
    buffer_move(part, held, held->length - keep);
}

void redact_finish(struct redactor *redactor, struct buffer *out)
{
    buffer_move(out, &redactor->held, redactor->held.length);
    buffer_free(&redactor->held);
}
