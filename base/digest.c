#include "canary/report/digest.h"

#include "base/text.h"

#include <errno.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

static const char prefix[] = "sha256:";

static struct digest spell(const uint8_t hash[SHA256_DIGEST_LENGTH])
{
    struct digest digest;
    text_hex(stpcpy(digest.text, prefix), hash, SHA256_DIGEST_LENGTH);
    return digest;
}

struct digest digest_of(const void *bytes, size_t size)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];
    REQUIRE(SHA256(bytes, size, hash));
    return spell(hash);
}

bool digest_read(int fd, struct digest *digest)
{
    uint8_t piece[1 << 16], hash[SHA256_DIGEST_LENGTH];
    ssize_t count;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    REQUIRE(context && EVP_DigestInit_ex(context, EVP_sha256(), NULL));
    while ((count = TEMP_FAILURE_RETRY(read(fd, piece, sizeof piece))) > 0)
        REQUIRE(EVP_DigestUpdate(context, piece, (size_t)count));
    int cause = errno;
    REQUIRE(EVP_DigestFinal_ex(context, hash, NULL));
    EVP_MD_CTX_free(context);
    *digest = spell(hash);
    errno = cause;
    return count == 0;
}

const char *digest_hex(const char *text)
{
    if (!text_starts(text, prefix) || strlen(text) != DIGEST_SIZE - 1)
        return "";
    const char *hex = text + strlen(prefix);
    return hex[strspn(hex, "0123456789abcdef")] ? "" : hex;
}
