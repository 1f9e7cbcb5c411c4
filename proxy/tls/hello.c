#include "proxy/tls/hello.h"

#include "base/buffer.h"

#include <string.h>

enum {
    CLIENT_HELLO = 1,
    SERVER_HELLO = 2,
    RECORD_HEADER = 5,
    RECORD_MAX = 1 << 14,
    RANDOM = 32
};
enum {
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_ECH = 0xfe0d,
    EXTENSION_ESNI = 0xffce
};

size_t record_size(const void *bytes, size_t size)
{
    struct reader stream = reader_over(bytes, size);
    reader_take(&stream, 3);
    struct reader fragment = reader_vector(&stream, 2);
    return fragment.failed ? 0 : RECORD_HEADER + fragment.left;
}

/* Joins handshake records until they hold a whole message of this type. */
static enum parse gather(struct reader *stream, uint8_t type, struct buffer *message)
{
    for (size_t taken = 0; taken < HELLO_MAX;) {
        if ((stream->left >= 1 && stream->at[0] != TLS_HANDSHAKE) ||
            (stream->left >= 2 && stream->at[1] != 3))
            return PARSE_MALFORMED;
        reader_take(stream, 3);
        size_t length = reader_number(stream, 2);
        if (!stream->failed && (length == 0 || length > RECORD_MAX))
            return PARSE_MALFORMED;
        taken += RECORD_HEADER + length;
        if (taken > HELLO_MAX - RECORD_HEADER)
            break;
        struct reader fragment = reader_take(stream, length);
        if (fragment.failed)
            return PARSE_NEED_MORE;
        buffer_add(message, fragment.at, fragment.left);
        struct reader joined = reader_over(message->data, message->length);
        if (reader_number(&joined, 1) != type)
            return PARSE_MALFORMED;
        size_t body = reader_number(&joined, 3);
        if (body > HELLO_MAX)
            break;
        if (!joined.failed && joined.left >= body)
            return PARSE_DONE;
    }
    return PARSE_TOO_LARGE;
}

/* RFC 6066, section 3. Servers differ on which of two names they use, so one is all we take. */
static bool parse_server_name(struct client_hello *hello, struct reader extension)
{
    struct reader list = reader_vector(&extension, 2);
    uint32_t type = reader_number(&list, 1);
    struct reader name = reader_vector(&list, 2);
    if (hello->has_name || type != 0 || !reader_finished(&list) || !reader_finished(&extension))
        return false;
    hello->has_name = true;
    if (!name_parse(&hello->name, (const char *)name.at, name.left))
        hello->name.text[0] = '\0';
    return true;
}

static bool parse_body(struct client_hello *hello, struct reader body)
{
    reader_take(&body, 2 + RANDOM); /* legacy_version, random */
    reader_vector(&body, 1);        /* legacy_session_id */
    reader_vector(&body, 2);        /* cipher_suites */
    reader_vector(&body, 1);        /* legacy_compression_methods */
    if (reader_finished(&body))
        return true;
    struct reader extensions = reader_vector(&body, 2);
    while (extensions.left) {
        uint32_t type = reader_number(&extensions, 2);
        struct reader extension = reader_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && !parse_server_name(hello, extension))
            return false;
        hello->has_ech |= type == EXTENSION_ECH || type == EXTENSION_ESNI;
    }
    return reader_finished(&extensions) && reader_finished(&body);
}

enum parse client_hello_parse(struct client_hello *hello, const void *bytes, size_t size)
{
    AUTO_BUFFER struct buffer joined = {0};
    struct reader stream = reader_over(bytes, size);
    enum parse result = gather(&stream, CLIENT_HELLO, &joined);
    *hello = (struct client_hello){.size = size - stream.left};
    if (result != PARSE_DONE)
        return result;
    struct reader message = reader_over(joined.data, joined.length);
    reader_take(&message, 1);
    struct reader body = reader_vector(&message, 3);
    /* Anything after the hello in its last record could be a second hello. */
    return reader_finished(&message) && parse_body(hello, body) ? PARSE_DONE : PARSE_MALFORMED;
}

enum parse server_hello_parse(bool *retry, const void *bytes, size_t size)
{
    /* The SHA-256 of "HelloRetryRequest": RFC 8446, section 4.1.3. */
    static const uint8_t retry_random[RANDOM] = {0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11,
                                                 0xbe, 0x1d, 0x8c, 0x02, 0x1e, 0x65, 0xb8, 0x91,
                                                 0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb, 0x8c, 0x5e,
                                                 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c};
    AUTO_BUFFER struct buffer joined = {0};
    struct reader stream = reader_over(bytes, size);
    enum parse result = gather(&stream, SERVER_HELLO, &joined);
    if (result != PARSE_DONE)
        return result;
    struct reader message = reader_over(joined.data, joined.length);
    reader_take(&message, 1);
    struct reader body = reader_vector(&message, 3);
    reader_take(&body, 2);
    struct reader random = reader_take(&body, RANDOM);
    if (random.failed)
        return PARSE_MALFORMED;
    *retry = memcmp(random.at, retry_random, RANDOM) == 0;
    return PARSE_DONE;
}
