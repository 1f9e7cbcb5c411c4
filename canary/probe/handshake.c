#include "canary/probe/handshake.h"

#include <string.h>

static void add_vector(struct buffer *out, size_t width, const void *bytes, size_t size)
{
    buffer_add_number(out, width, (uint32_t)size);
    buffer_add(out, bytes, size);
}

static void add_extension(struct buffer *out, uint16_t type, const void *bytes, size_t size)
{
    buffer_add_number(out, 2, type);
    add_vector(out, 2, bytes, size);
}

/* RFC 8446, section 4.2. The name comes last, where a filter that reads too little misses it. */
static void write_extensions(const struct handshake *handshake, struct buffer *out)
{
    static const uint8_t versions[] = {2, 3, 4}, groups[] = {0, 4, 0, 29, 0, 23};
    static const uint8_t signatures[] = {0, 4, 4, 3, 8, 4}, no_shares[] = {0, 0};
    static const uint8_t ech[] = {0, 0, 1, 0, 1, 7, 0, 1, 0xaa, 0, 1, 0xbb};
    add_extension(out, 43, versions, sizeof versions);
    add_extension(out, 10, groups, sizeof groups);
    add_extension(out, 13, signatures, sizeof signatures);
    add_extension(out, 51, no_shares, sizeof no_shares);
    if (handshake->ech)
        add_extension(out, 0xfe0d, ech, sizeof ech);
    if (!handshake->server_name)
        return;
    AUTO_BUFFER struct buffer list = {0};
    size_t length = strlen(handshake->server_name);
    buffer_add_number(&list, 2, (uint32_t)length + 3);
    buffer_add_number(&list, 1, 0);
    add_vector(&list, 2, handshake->server_name, length);
    add_extension(out, 0, list.data, list.length);
}

static void add_record(struct buffer *out, const uint8_t *bytes, size_t size)
{
    buffer_add_number(out, 3, 0x160301);
    add_vector(out, 2, bytes, size);
}

void handshake_write(struct handshake handshake, struct buffer *out)
{
    static const uint8_t suites[] = {0x13, 1, 0x13, 2}, no_compression[] = {0};
    AUTO_BUFFER struct buffer body = {0};
    AUTO_BUFFER struct buffer extensions = {0};
    AUTO_BUFFER struct buffer message = {0};
    uint8_t random[32];
    random_fill(random, sizeof random);
    write_extensions(&handshake, &extensions);
    buffer_add_number(&body, 2, 0x0303);
    buffer_add(&body, random, sizeof random);
    add_vector(&body, 1, handshake.token, handshake.token ? strlen(handshake.token) : 0);
    add_vector(&body, 2, suites, sizeof suites);
    add_vector(&body, 1, no_compression, sizeof no_compression);
    add_vector(&body, 2, extensions.data, extensions.length);
    buffer_add_number(&message, 1, 1);
    add_vector(&message, 3, body.data, body.length);
    size_t first = message.length - handshake.split_from_end;
    add_record(out, message.data, first);
    if (handshake.split_from_end)
        add_record(out, message.data + first, handshake.split_from_end);
}
