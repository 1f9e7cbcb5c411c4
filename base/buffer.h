/* A growable queue of up to 1 GiB. A zeroed buffer is empty and holds no memory. */
#pragma once

#include "base/base.h"

#include <string.h>

struct buffer {
    uint8_t *data; /* the first unread byte */
    size_t length;
    uint8_t *memory;
    uint32_t capacity;
    uint32_t used; /* how much of `memory` has held bytes, and is to be wiped */
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))
void buffer_free(struct buffer *buffer);

/* For buffer_reserve. */
void buffer_make_room(struct buffer *buffer, size_t size);

/* Room for `size` more bytes. The caller fills some of it and adds that much to `length`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (!buffer->memory ||
        size > buffer->capacity - (size_t)(buffer->data - buffer->memory) - buffer->length)
        buffer_make_room(buffer, size);
    return buffer->data + buffer->length;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
PRINTF(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value);

/* Adds a big-endian number of `width` bytes. */
void buffer_add_number(struct buffer *buffer, size_t width, uint32_t value);

/* Removes `size` bytes from the front. */
void buffer_drop(struct buffer *buffer, size_t size);

/* Moves `size` bytes from the front of `from` to the back of `to`. */
void buffer_move(struct buffer *to, struct buffer *from, size_t size);

/* The contents as a terminated string, valid until the buffer next changes. */
char *buffer_text(struct buffer *buffer);
