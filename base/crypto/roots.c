#include "base/crypto/roots.h"

#include "base/text.h"

#include <fcntl.h>
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

const char *const roots_system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                            "/etc/pki/tls/certs/ca-bundle.crt",
                                            "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                            "/etc/ssl/ca-bundle.pem",
                                            "/etc/ssl/cert.pem",
                                            NULL};

bool roots_open(int *fd, struct error *error)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    const char *chosen = getenv("SSL_CERT_FILE");
    *fd = -1;
    if (!chosen || !*chosen) {
        for (const char *const *path = roots_system_bundles; *fd < 0 && *path; path++)
            *fd = open(*path, flags);
    } else if ((*fd = open(chosen, flags)) < 0) {
        error_set_errno(error, "cannot read %s, which SSL_CERT_FILE names", chosen);
        return fail_remedy(error, "Give the full path of a file of certificates, or unset it");
    }
    return true;
}

void roots_each(const char *pem, void (*take)(void *context, const struct root *root),
                void *context)
{
    static const char begin[] = "-----BEGIN CERTIFICATE-----", end[] = "-----END CERTIFICATE-----";
    pem += text_starts(pem, "\xef\xbb\xbf") ? 3 : 0;
    for (const char *at = pem; (at = strstr(at, begin)); at++) {
        const char *digits = at + strlen(begin);
        size_t length = strcspn(digits, "-"), size = 0;
        AUTO_FREE uint8_t *der = xalloc(BASE64_DECODE_LENGTH(length));
        struct base64_decode_ctx decoder;
        base64_decode_init(&decoder);
        if ((at == pem || at[-1] == '\n') && text_starts(digits + length, end) &&
            base64_decode_update(&decoder, &size, der, length, digits) &&
            base64_decode_final(&decoder) && size)
            take(context, &(struct root){at, strlen(begin) + length + strlen(end), der, size});
    }
}
