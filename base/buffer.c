#include "base/buffer.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUFFER_MAX = 1 << 30,
    CAPACITY_MIN = 248,
    MOVE_MAX = 256 << 10,
    COPY_MAX = 512 /* up to here, copying costs less than the allocation that follows a swap */
};

static void note_use(struct buffer *buffer)
{
    size_t end = buffer->memory ? (size_t)(buffer->data - buffer->memory) + buffer->length : 0;
    if (end > buffer->used)
        buffer->used = (uint32_t)end;
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->memory) {
        note_use(buffer);
        explicit_bzero(buffer->memory, buffer->used);
        free(buffer->memory);
    }
    *buffer = (struct buffer){0};
}

void buffer_make_room(struct buffer *buffer, size_t size)
{
    size_t needed = buffer->length + size;
    REQUIRE(size <= BUFFER_MAX && needed <= BUFFER_MAX);
    note_use(buffer);
    /* Moving a long queue to gain a little room would take quadratic time. */
    if (buffer->memory && needed <= buffer->capacity &&
        (buffer->length <= MOVE_MAX || buffer->length / 4 <= buffer->capacity - needed)) {
        memmove(buffer->memory, buffer->data, buffer->length);
    } else {
        size_t doubled = size_min(2 * buffer->length + CAPACITY_MIN, BUFFER_MAX);
        size_t capacity = needed > doubled ? needed : doubled;
        uint8_t *larger = xresize(NULL, capacity, 1);
        if (buffer->memory) {
            memcpy(larger, buffer->data, buffer->length);
            explicit_bzero(buffer->memory, buffer->used);
        }
        free(buffer->memory);
        buffer->memory = larger;
        buffer->capacity = (uint32_t)capacity;
        buffer->used = 0;
    }
    buffer->data = buffer->memory;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->length += size;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xformat_list(format, arguments);
    va_end(arguments);
    buffer_add_text(buffer, text);
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
    char *start = (char *)buffer_reserve(buffer, TEXT_DECIMAL_SIZE);
    buffer->length += (size_t)(text_decimal(start, value) - start);
}

void buffer_add_number(struct buffer *buffer, size_t width, uint32_t value)
{
    REQUIRE(width <= sizeof value);
    uint8_t *out = buffer_reserve(buffer, width);
    for (size_t i = 0; i < width; i++)
        out[i] = (uint8_t)(value >> (8 * (width - 1 - i)));
    buffer->length += width;
}

void buffer_drop(struct buffer *buffer, size_t size)
{
    REQUIRE(size <= buffer->length);
    note_use(buffer);
    buffer->length -= size;
    buffer->data = buffer->length ? buffer->data + size : buffer->memory;
}

void buffer_move(struct buffer *to, struct buffer *from, size_t size)
{
    REQUIRE(size <= from->length);
    if (to->length == 0 && size == from->length && size > COPY_MAX) {
        struct buffer empty = *to;
        *to = *from;
        *from = empty;
        return;
    }
    buffer_add(to, from->data, size);
    buffer_drop(from, size);
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->data;
}
