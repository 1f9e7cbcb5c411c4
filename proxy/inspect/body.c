/* What the body filters share. */
#include "proxy/inspect/inspection.h"

#include <zlib.h>

enum {
    INFLATE_STEP = 1 << 16
};

enum filter_step inspection_refuse_body(const struct inspection *inspection, enum reason reason,
                                        const char *detail)
{
    inspection->record->reason = inspection_refuse(inspection, reason, detail);
    return FILTER_REFUSE;
}

bool inspection_decode_body(const struct inspection *inspection, struct buffer *body)
{
    if (inspection->coding != CODING_GZIP)
        return inspection->coding == CODING_NONE;
    z_stream stream = {.next_in = body->data, .avail_in = (uInt)body->length};
    struct buffer plain = {0};
    int result = inflateInit2(&stream, 16 + MAX_WBITS);
    while (result == Z_OK && plain.length <= FILTER_HELD_MAX) {
        stream.next_out = buffer_reserve(&plain, INFLATE_STEP);
        stream.avail_out = INFLATE_STEP;
        result = inflate(&stream, Z_NO_FLUSH);
        plain.length += INFLATE_STEP - stream.avail_out;
    }
    inflateEnd(&stream);
    buffer_free(body);
    *body = plain;
    return result == Z_STREAM_END && stream.avail_in == 0;
}
