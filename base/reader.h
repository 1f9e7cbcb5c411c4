/*
 * A bounded cursor over hostile bytes. Reading past the end yields zeros and sets `failed`, which
 * stays set, so a parser reads its fields in order and checks once.
 */
#pragma once

#include "base/base.h"

struct reader {
    const uint8_t *at;
    size_t left;
    bool failed;
};

/* What an incremental parser made of the bytes so far. */
enum parse {
    PARSE_MALFORMED,
    PARSE_TOO_LARGE,
    PARSE_NEED_MORE,
    PARSE_DONE,
};

struct reader reader_over(const void *bytes, size_t size);

/* A big-endian number of `width` bytes, at most four. */
uint32_t reader_number(struct reader *reader, size_t width);

/* A child over the next `size` bytes. */
struct reader reader_take(struct reader *reader, size_t size);

/* A child over a field that starts with its own length, in `width` bytes. */
struct reader reader_vector(struct reader *reader, size_t width);

/* Whether every byte was read, and none beyond. */
bool reader_finished(const struct reader *reader);
