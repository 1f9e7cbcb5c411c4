/* The server's certificates. The range's authority vouches for whatever name a client asks for. */
#include "canary/witness/servers/servers.h"

#include "base/map.h"
#include "base/os/file.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <pthread.h>

enum {
    DAY = 24 * 3600
};

struct ca {
    EVP_PKEY *key;
    pthread_mutex_t lock;
    struct map issued; /* by host */
};

static void extend(X509 *certificate, int nid, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, nid, value);
    if (extension)
        X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

X509 *certificate_make(EVP_PKEY *key, const char *issuer, const char *subject, const char *names,
                       long days)
{
    X509 *certificate = X509_new();
    uint64_t serial;
    random_fill(&serial, sizeof serial);
    REQUIRE(certificate && X509_set_version(certificate, 2) &&
            ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1) &&
            X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
            X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY) &&
            X509_set_pubkey(certificate, key) &&
            X509_NAME_add_entry_by_txt(X509_get_issuer_name(certificate), "O", MBSTRING_ASC,
                                       (const uint8_t *)issuer, -1, -1, 0) &&
            X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                                       (const uint8_t *)subject, -1, -1, 0));
    if (names)
        extend(certificate, NID_subject_alt_name, names);
    extend(certificate, NID_basic_constraints, names ? "critical,CA:FALSE" : "critical,CA:TRUE");
    REQUIRE(X509_sign(certificate, key, EVP_sha256()));
    return certificate;
}

/* One key serves the CA and every host. With no host, this is the CA's own. */
static X509 *certify(EVP_PKEY *key, const char *host)
{
    static const char issuer[] = "canary range";
    AUTO_FREE char *names = host ? xformat("DNS:%s", host) : NULL;
    return certificate_make(key, issuer, host ? "stand-in" : issuer, names, 1);
}

/* Making a certificate costs more than a handshake, so each host's is kept. */
static X509 *certificate_for(struct ca *ca, const char *host)
{
    pthread_mutex_lock(&ca->lock);
    X509 *certificate = map_get(&ca->issued, host);
    if (!certificate) {
        certificate = certify(ca->key, host);
        map_put(&ca->issued, xstrdup(host), certificate);
    }
    pthread_mutex_unlock(&ca->lock);
    return certificate;
}

static int on_certificate(SSL *tls, void *context)
{
    struct ca *ca = context;
    const char *host = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    return SSL_use_certificate(tls, certificate_for(ca, host ? host : "nameless")) &&
           SSL_use_PrivateKey(tls, ca->key);
}

/* HTTP/2 if it is offered. HTTP/1.1 needs no agreement. */
static int on_protocols(SSL *tls, const uint8_t **chosen, uint8_t *length, const uint8_t *offered,
                        unsigned size, void *context)
{
    const uint8_t *found = memmem(offered, size, "\x02h2", 3);
    (void)tls, (void)context;
    *chosen = found ? found + 1 : NULL;
    *length = 2;
    return found ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX *server_tls_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    REQUIRE(context && SSL_CTX_set1_groups_list(context, "X25519:P-256"));
    SSL_CTX_set_alpn_select_cb(context, on_protocols, NULL);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN); /* there is no chain to look for */
    return context;
}

bool ca_create(const char *path, SSL_CTX **context, struct error *error)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    BIO *pem = BIO_new(BIO_s_mem());
    *context = server_tls_context();
    REQUIRE(key && pem);
    X509 *certificate = certify(key, NULL);
    char *text;
    REQUIRE(PEM_write_bio_X509(pem, certificate));
    size_t size = (size_t)BIO_get_mem_data(pem, &text);
    bool written = file_write(path, text, size, 0644, error);
    struct ca *ca = xalloc(sizeof *ca);
    *ca = (struct ca){.key = key, .lock = PTHREAD_MUTEX_INITIALIZER};
    SSL_CTX_set_cert_cb(*context, on_certificate, ca);
    X509_free(certificate);
    BIO_free(pem);
    return written;
}
