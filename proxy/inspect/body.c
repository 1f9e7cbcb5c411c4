/* What the body filters share. */
#include "proxy/inspect/inspection.h"

#include <string.h>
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

static bool gunzip(const struct buffer *body, struct buffer *plain)
{
    z_stream stream = {.next_in = body->data, .avail_in = (uInt)body->length};
    int result = inflateInit2(&stream, 16 + MAX_WBITS);
    while (result == Z_OK && plain->length <= FILTER_HELD_MAX) {
        stream.next_out = buffer_reserve(plain, INFLATE_STEP);
        stream.avail_out = INFLATE_STEP;
        result = inflate(&stream, Z_NO_FLUSH);
        plain->length += INFLATE_STEP - stream.avail_out;
    }
    inflateEnd(&stream);
    return result == Z_STREAM_END && stream.avail_in == 0;
}

bool inspection_decode_body(const struct inspection *inspection, struct buffer *body)
{
    if (inspection->coding != CODING_GZIP)
        return inspection->coding == CODING_NONE;
    struct buffer plain = {0};
    bool whole = gunzip(body, &plain);
    buffer_free(body);
    *body = plain;
    return whole;
}

bool inspection_passes_gzipped(const struct inspection *inspection, const struct buffer *body)
{
    AUTO_BUFFER struct buffer plain = {0};
    if (!gunzip(body, &plain))
        return body->length == 0;
    AUTO_FREE bool *found =
        search_needles(&inspection->redactor.credential->needles, plain.data, plain.length);
    return !found || !memchr(found, true, plain.length);
}
