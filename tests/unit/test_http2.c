/* Some releases of nghttp2 refuse these too, so no system test can tell whose check it was. */
#include "tests/unit/unit.h"

#include "proxy/http/http2.h"

static bool takes(const char *name, const char *value)
{
    struct http2_stream stream = {0};
    bool taken = http2_take_field(&stream, (const uint8_t *)name, strlen(name),
                                  (const uint8_t *)value, strlen(value));
    fields_free(&stream.fields);
    return taken;
}

TEST(a_field_must_be_safe_to_write_as_http1)
{
    assert_true(takes(":method", "GET") && takes(":path", "/a%20b") && takes("x", "a b"));
    assert_false(takes(":method", "GET/"));
    assert_false(takes(":path", "/ HTTP/1.1"));
    assert_false(takes(":authority", "a.test\tb.test"));
    assert_false(takes("x", "a\r\nHost: b.test"));
    assert_false(takes("x y", "a"));
}

RUN_TESTS(T(a_field_must_be_safe_to_write_as_http1))
