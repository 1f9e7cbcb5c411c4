#include "base/packed.h"

void packed_add_text(struct buffer *out, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    buffer_add_number(out, 4, (uint32_t)length);
    buffer_add(out, text, length);
}

char *packed_take_text(struct reader *reader)
{
    struct reader text = reader_vector(reader, 4);
    return text.left ? xstrndup((const char *)text.at, text.left) : NULL;
}

void packed_take(struct reader *reader, void *out, size_t size)
{
    struct reader bytes = reader_take(reader, size);
    if (bytes.failed)
        memset(out, 0, size);
    else
        memcpy(out, bytes.at, size);
}
