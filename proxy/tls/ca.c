#include "proxy/tls/ca.h"

#include "base/map.h"
#include "base/text.h"
#include "proxy/io/tls.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

/*
 * A sandbox may live for months, and its clock may jump. So the CA is valid for years either
 * way, and a host's certificate is replaced when it no longer fits the time.
 */
enum {
    DAY = 86400,
    CA_DAYS = 3650,
    HOST_DAYS = 30,
    RENEW_DAYS = 7,
    COMMON_NAME_MAX = 64,
    HOSTS_KEPT = 256
};

struct ca {
    EVP_PKEY *key, *host_key;
    X509 *certificate;
    SSL_CTX *context;
    struct map hosts;
};

struct host {
    struct name name;
    X509 *certificate;
};

static X509 *begin_certificate(EVP_PKEY *key, const char *common_name, long days_before, long days)
{
    X509 *certificate = X509_new();
    uint64_t serial;
    random_fill(&serial, sizeof serial);
    REQUIRE(certificate && X509_set_version(certificate, X509_VERSION_3) &&
            ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
            X509_gmtime_adj(X509_getm_notBefore(certificate), -days_before * DAY) &&
            X509_gmtime_adj(X509_getm_notAfter(certificate), days * DAY) &&
            X509_set_pubkey(certificate, key) &&
            X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                       (const uint8_t *)common_name, -1, -1, 0));
    return certificate;
}

static void extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    REQUIRE(extension && X509_add_ext(certificate, extension, -1));
    X509_EXTENSION_free(extension);
}

/* Strict clients, such as Python 3.13, insist on key identifiers and critical constraints. */
static void sign(X509 *certificate, X509 *issuer, EVP_PKEY *key)
{
    bool own = certificate == issuer;
    REQUIRE(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)));
    extend(certificate, issuer, NID_basic_constraints,
           own ? "critical,CA:TRUE,pathlen:0" : "critical,CA:FALSE");
    extend(certificate, issuer, NID_key_usage,
           own ? "critical,keyCertSign,cRLSign" : "critical,digitalSignature");
    extend(certificate, issuer, NID_subject_key_identifier, "hash");
    if (!own) {
        extend(certificate, issuer, NID_ext_key_usage, "serverAuth");
        extend(certificate, issuer, NID_authority_key_identifier, "keyid:always");
    }
    REQUIRE(X509_sign(certificate, key, EVP_sha256()));
}

static int choose_protocol(SSL *tls, const uint8_t **chosen, uint8_t *length,
                           const uint8_t *offered, unsigned size, void *context)
{
    const char *preferred = SSL_get_app_data(tls);
    (void)context;
    return SSL_select_next_proto((uint8_t **)chosen, length, (const uint8_t *)preferred,
                                 sizeof ALPN_BOTH - 1, offered, size) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

bool ca_create(struct ca **out, struct error *error)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    if (!key)
        return fail(error, "OpenSSL cannot make a P-256 key. Check its installation");
    uint32_t unique;
    random_fill(&unique, sizeof unique);
    AUTO_FREE char *name = xformat("egress sandbox %08x", unique);
    struct ca *ca = *out = xalloc(sizeof *ca);
    ca->key = key;
    ca->certificate = begin_certificate(key, name, CA_DAYS, CA_DAYS);
    sign(ca->certificate, ca->certificate, key);
    return true;
}

/* This waits for the first client, since `up` has no need of it. */
static void begin_serving(struct ca *ca)
{
    ca->context = tls_context_new(TLS_server_method());
    ca->host_key = EVP_EC_gen("P-256");
    REQUIRE(ca->host_key);
    SSL_CTX_set_alpn_select_cb(ca->context, choose_protocol, NULL);
    SSL_CTX_set_session_cache_mode(ca->context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(ca->context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_num_tickets(ca->context, 0);
}

static void host_free(void *value)
{
    struct host *host = value;
    X509_free(host->certificate);
    free(host);
}

void ca_forget_hosts(struct ca *ca)
{
    if (ca->hosts.count > HOSTS_KEPT)
        map_free(&ca->hosts, host_free);
}

void ca_free(struct ca *ca)
{
    if (!ca)
        return;
    map_free(&ca->hosts, host_free);
    SSL_CTX_free(ca->context);
    X509_free(ca->certificate);
    EVP_PKEY_free(ca->key);
    EVP_PKEY_free(ca->host_key);
    free(ca);
}

void ca_export(const struct ca *ca, struct buffer *out)
{
    BIO *pem = BIO_new(BIO_s_mem());
    char *text;
    REQUIRE(pem && PEM_write_bio_X509(pem, ca->certificate));
    size_t size = (size_t)BIO_get_mem_data(pem, &text);
    buffer_add(out, text, size);
    BIO_free(pem);
}

static X509 *certificate_for(struct ca *ca, const struct name *name)
{
    struct host *host = map_get(&ca->hosts, name->text);
    time_t soon = time(NULL) + RENEW_DAYS * DAY;
    if (!host) {
        host = xalloc(sizeof *host);
        host->name = *name;
        map_put(&ca->hosts, host->name.text, host);
    } else if (X509_cmp_time(X509_get0_notAfter(host->certificate), &soon) > 0 &&
               X509_cmp_current_time(X509_get0_notBefore(host->certificate)) < 0) {
        return host->certificate;
    }
    AUTO_FREE char *alternative = xformat("DNS:%s", name->text);
    X509_free(host->certificate);
    host->certificate = begin_certificate(
        ca->host_key, strlen(name->text) <= COMMON_NAME_MAX ? name->text : "egress", 1, HOST_DAYS);
    extend(host->certificate, ca->certificate, NID_subject_alt_name, alternative);
    sign(host->certificate, ca->certificate, ca->key);
    return host->certificate;
}

SSL *ca_serve(struct ca *ca, const struct name *name, bool prefer_http1)
{
    if (!ca->context)
        begin_serving(ca);
    SSL *tls = SSL_new(ca->context);
    REQUIRE(tls && SSL_use_certificate(tls, certificate_for(ca, name)) &&
            SSL_use_PrivateKey(tls, ca->host_key) &&
            SSL_set_app_data(tls, prefer_http1 ? ALPN_HTTP1 ALPN_HTTP2 : ALPN_BOTH));
    SSL_set_accept_state(tls);
    return tls;
}
