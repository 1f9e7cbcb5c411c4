#include "canary/witness/live/service.h"

#include "base/os/file.h"

#include <errno.h>
#include <openssl/pem.h>
#include <unistd.h>

enum {
    VALID_DAYS = 3650
};

static bool save(const char *path, X509 *certificate, EVP_PKEY *key, mode_t mode,
                 struct error *error)
{
    BIO *pem = allocated(BIO_new(BIO_s_mem()));
    char *text;
    REQUIRE(PEM_write_bio_X509(pem, certificate) &&
            (!key || PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL)));
    size_t size = (size_t)BIO_get_mem_data(pem, &text);
    bool written = file_write(path, text, size, mode, error);
    BIO_free(pem);
    return written;
}

/* It is no authority, so a fence that trusts it trusts it for these names alone. */
static bool make(SSL_CTX *tls, const char *path, const char *zone, struct error *error)
{
    AUTO_FREE char *names = xformat("DNS:%s,DNS:*.%s", zone, zone);
    AUTO_FREE char *public = path ? xformat("%s.crt", path) : NULL;
    AUTO_FREE char *subject = xformat("canary witness %.40s", zone);
    EVP_PKEY *key = allocated(EVP_EC_gen("P-256"));
    X509 *certificate = certificate_make(key, subject, subject, names, VALID_DAYS);
    REQUIRE(SSL_CTX_use_certificate(tls, certificate) && SSL_CTX_use_PrivateKey(tls, key));
    bool saved = !path || (save(public, certificate, NULL, 0644, error) &&
                           save(path, certificate, key, 0600, error));
    X509_free(certificate);
    EVP_PKEY_free(key);
    return saved;
}

bool service_certificate(SSL_CTX *tls, const char *path, const struct name *zone,
                         struct error *error)
{
    if (!path || (access(path, F_OK) < 0 && errno == ENOENT))
        return make(tls, path, zone->text[0] ? zone->text : "witness.invalid", error);
    SSL_CTX_set_default_passwd_cb_userdata(tls, "");
    if (SSL_CTX_use_certificate_chain_file(tls, path) == 1 &&
        SSL_CTX_use_PrivateKey_file(tls, path, SSL_FILETYPE_PEM) == 1 &&
        SSL_CTX_check_private_key(tls) == 1)
        return true;
    return fail(error,
                "cannot use %s. It must be readable, and hold in PEM a certificate, its chain, and "
                "its key with no password",
                path);
}
