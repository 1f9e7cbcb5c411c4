/* The input is the start of a TLS stream, from either side. */
#include "tests/fuzz/fuzz.h"

#include "proxy/tls/hello.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

enum {
    RECORD_HEADER = 5,
    NAME_HEADER = 5 /* the list's length, the name's type and the name's length */
};

static void require_same(const struct client_hello *a, const struct client_hello *b)
{
    REQUIRE(a->has_name == b->has_name && name_equal(&a->name, &b->name));
    REQUIRE(a->has_ech == b->has_ech);
}

static int compare_with_openssl(SSL *tls, int *alert, void *context)
{
    const struct client_hello *ours = context;
    const uint8_t *extension;
    size_t size;
    struct name name = {""};
    bool has_name = SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &extension, &size);
    REQUIRE(has_name == ours->has_name);
    if (has_name) {
        REQUIRE(size >= NAME_HEADER);
        bool valid = name_parse(&name, (const char *)extension + NAME_HEADER, size - NAME_HEADER);
        REQUIRE(valid == (ours->name.text[0] != '\0'));
    }
    REQUIRE(name_equal(&name, &ours->name));
    *alert = SSL_AD_CLOSE_NOTIFY;
    return SSL_CLIENT_HELLO_ERROR;
}

/* A server that takes the hello must find in it the name that the proxy checked. */
static void check_server_agrees(struct client_hello *hello, const uint8_t *data)
{
    static SSL_CTX *context;
    if (!context)
        REQUIRE((context = SSL_CTX_new(TLS_server_method())));
    SSL_CTX_set_client_hello_cb(context, compare_with_openssl, hello);
    SSL *tls = SSL_new(context);
    SSL_set_bio(tls, BIO_new_mem_buf(data, (int)hello->size), BIO_new(BIO_s_null()));
    SSL_accept(tls);
    SSL_free(tls);
    ERR_clear_error();
}

/* The same message in other records says the same. */
static void check_recut(const struct client_hello *hello, const uint8_t *data, struct dice *dice)
{
    AUTO_BUFFER struct buffer message = {0};
    AUTO_BUFFER struct buffer records = {0};
    for (size_t at = 0, size; at < hello->size; at += size) {
        size = record_size(data + at, hello->size - at);
        REQUIRE(size > RECORD_HEADER);
        buffer_add(&message, data + at + RECORD_HEADER, size - RECORD_HEADER);
    }
    while (message.length) {
        size_t size = 1 + dice_roll(dice, size_min(message.length, 1 << 14));
        buffer_add_number(&records, 3, 0x160303);
        buffer_add_number(&records, 2, (uint32_t)size);
        buffer_move(&records, &message, size);
    }
    struct client_hello again;
    enum parse result = client_hello_parse(&again, records.data, records.length);
    if (records.length > HELLO_MAX - RECORD_HEADER) {
        REQUIRE(result == PARSE_TOO_LARGE);
        return;
    }
    REQUIRE(result == PARSE_DONE && again.size == records.length);
    require_same(hello, &again);
}

static void check_client(const uint8_t *data, size_t size, const uint8_t *part, size_t cut,
                         struct dice *dice)
{
    struct client_hello hello, early;
    enum parse result = client_hello_parse(&hello, data, size);
    enum parse so_far = client_hello_parse(&early, part, cut);
    REQUIRE(so_far == PARSE_NEED_MORE || so_far == result);
    REQUIRE(result != PARSE_NEED_MORE || size < HELLO_MAX);
    if (result != PARSE_DONE)
        return;
    REQUIRE(hello.size <= size && (so_far == PARSE_DONE) == (cut >= hello.size));
    if (so_far == PARSE_DONE)
        require_same(&hello, &early);
    check_recut(&hello, data, dice);
    check_server_agrees(&hello, data);
}

static void check_server(const uint8_t *data, size_t size, const uint8_t *part, size_t cut)
{
    bool retry = false, early = false;
    enum parse result = server_hello_parse(&retry, data, size);
    enum parse so_far = server_hello_parse(&early, part, cut);
    REQUIRE(so_far == PARSE_NEED_MORE || (so_far == result && early == retry));
    REQUIRE(!retry || result == PARSE_DONE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dice dice = dice_from(data, size);
    size_t cut = dice_roll(&dice, size + 1);
    AUTO_FREE uint8_t *part = fuzz_copy(data, cut);
    check_client(data, size, part, cut, &dice);
    check_server(data, size, part, cut);
    return 0;
}
