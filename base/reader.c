#include "base/reader.h"

struct reader reader_over(const void *bytes, size_t size)
{
    return (struct reader){.at = bytes, .left = size};
}

struct reader reader_take(struct reader *reader, size_t size)
{
    if (reader->failed || size > reader->left) {
        *reader = (struct reader){.failed = true};
        return *reader;
    }
    struct reader child = reader_over(reader->at, size);
    if (size)
        reader->at += size;
    reader->left -= size;
    return child;
}

uint32_t reader_number(struct reader *reader, size_t width)
{
    struct reader field = reader_take(reader, width);
    uint32_t value = 0;
    for (size_t i = 0; i < field.left; i++)
        value = value << 8 | field.at[i];
    return value;
}

struct reader reader_vector(struct reader *reader, size_t width)
{
    return reader_take(reader, reader_number(reader, width));
}

bool reader_finished(const struct reader *reader)
{
    return !reader->failed && reader->left == 0;
}
