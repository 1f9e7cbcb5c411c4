#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "proxy/tls/hello.h"

#include <openssl/ssl.h>

/* A hello as OpenSSL writes it, in one record. */
static struct buffer real_hello(const char *name)
{
    struct buffer hello = {0};
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    BIO *written = BIO_new(BIO_s_mem());
    char *bytes;
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), written);
    if (name)
        SSL_set_tlsext_host_name(tls, name);
    SSL_connect(tls);
    size_t size = (size_t)BIO_get_mem_data(written, &bytes);
    buffer_add(&hello, bytes, size);
    SSL_free(tls);
    SSL_CTX_free(context);
    return hello;
}

static void add_record(struct buffer *out, const uint8_t *bytes, size_t size)
{
    buffer_add_number(out, 3, 0x160301);
    buffer_add_number(out, 2, (uint32_t)size);
    buffer_add(out, bytes, size);
}

TEST(the_name_is_found_and_nothing_is_decided_early)
{
    AUTO_BUFFER struct buffer bytes = real_hello("OK.example.com");
    struct client_hello hello;
    for (size_t size = 0; size < bytes.length; size++)
        assert_int_equal(client_hello_parse(&hello, bytes.data, size), PARSE_NEED_MORE);
    size_t whole = bytes.length;
    buffer_add_text(&bytes, "\x17 early data");
    assert_int_equal(client_hello_parse(&hello, bytes.data, bytes.length), PARSE_DONE);
    assert_string_equal(hello.name.text, "ok.example.com");
    assert_int_equal(hello.size, whole);
    assert_false(hello.has_ech);
}

TEST(a_hello_may_be_cut_into_records_anywhere)
{
    AUTO_BUFFER struct buffer bytes = real_hello("ok.example.com");
    for (size_t cut = 1; cut < bytes.length - 5; cut++) {
        AUTO_BUFFER struct buffer records = {0};
        struct client_hello hello;
        add_record(&records, bytes.data + 5, cut);
        add_record(&records, bytes.data + 5 + cut, bytes.length - 5 - cut);
        assert_int_equal(client_hello_parse(&hello, records.data, records.length), PARSE_DONE);
        assert_string_equal(hello.name.text, "ok.example.com");
    }
}

TEST(no_name_is_not_a_bad_name)
{
    AUTO_BUFFER struct buffer nameless = real_hello(NULL);
    AUTO_BUFFER struct buffer odd = real_hello("ok.example.com/x");
    struct client_hello hello;
    assert_int_equal(client_hello_parse(&hello, nameless.data, nameless.length), PARSE_DONE);
    assert_false(hello.has_name);
    assert_int_equal(client_hello_parse(&hello, odd.data, odd.length), PARSE_DONE);
    assert_true(hello.has_name);
    assert_string_equal(hello.name.text, "");
}

TEST(two_hellos_in_one_record_are_malformed)
{
    AUTO_BUFFER struct buffer bytes = real_hello("ok.example.com");
    AUTO_BUFFER struct buffer twice = {0};
    AUTO_BUFFER struct buffer record = {0};
    struct client_hello hello;
    buffer_add(&twice, bytes.data + 5, bytes.length - 5);
    buffer_add(&twice, bytes.data + 5, bytes.length - 5);
    add_record(&record, twice.data, twice.length);
    assert_int_equal(client_hello_parse(&hello, record.data, record.length), PARSE_MALFORMED);
}

TEST(endless_hellos_are_cut_off)
{
    struct client_hello hello;
    assert_int_equal(client_hello_parse(&hello, "\x16\x03\x01\x00\x04\x01\xff\xff\xff", 9),
                     PARSE_TOO_LARGE);
    assert_int_equal(client_hello_parse(&hello, "\x16\x03\x01\x00\x00", 5), PARSE_MALFORMED);
}

TEST(no_damaged_byte_gives_a_longer_hello_than_was_sent)
{
    AUTO_BUFFER struct buffer bytes = real_hello("ok.example.com");
    for (size_t at = 0; at < bytes.length; at++) {
        for (int bit = 0; bit < 8; bit++) {
            struct client_hello hello;
            bytes.data[at] ^= (uint8_t)(1 << bit);
            if (client_hello_parse(&hello, bytes.data, bytes.length) == PARSE_DONE)
                assert_int_equal(hello.size, bytes.length);
            bytes.data[at] ^= (uint8_t)(1 << bit);
        }
    }
}

RUN_TESTS(T(the_name_is_found_and_nothing_is_decided_early),
          T(a_hello_may_be_cut_into_records_anywhere), T(no_name_is_not_a_bad_name),
          T(two_hellos_in_one_record_are_malformed), T(endless_hellos_are_cut_off),
          T(no_damaged_byte_gives_a_longer_hello_than_was_sent))
