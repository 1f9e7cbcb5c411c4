#include "canary/report/base64.h"

#include "base/text.h"

#include <limits.h>
#include <openssl/evp.h>
#include <string.h>

char *base64_encode(const void *bytes, size_t size)
{
    REQUIRE(size < INT_MAX / 2);
    uint8_t *text = xalloc(4 * (size / 3 + 1) + 1);
    EVP_EncodeBlock(text, bytes, (int)size);
    return (char *)text;
}

bool base64_decode(const char *text, struct buffer *out)
{
    size_t length = strlen(text);
    if (length == 0 || length > INT_MAX)
        return false;
    int size = EVP_DecodeBlock(buffer_reserve(out, length), (const uint8_t *)text, (int)length);
    /* OpenSSL counts the padding as bytes. */
    size -= text_ends(text, "=") + text_ends(text, "==");
    if (size < 0)
        return false;
    out->length += (size_t)size;
    return true;
}
