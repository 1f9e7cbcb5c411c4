#include "proxy/dial/verifier.h"

#include "base/crypto/digest.h"
#include "base/crypto/roots.h"
#include "base/os/file.h"
#include "base/text.h"
#include "proxy/dial/sessions.h"
#include "proxy/io/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

struct verifier {
    SSL_CTX *context;
    struct digest bundle; /* of the file that the roots came from */
    struct buffer unread; /* that file, until its roots are in the context's store */
    struct sessions sessions;
};

/* OpenSSL gets one block at a time, since one with no end would swallow the next. */
static void add_roots(X509_STORE *store, const char *pem)
{
    for (const char *next; *pem; pem = next) {
        next = strstr(pem, "\n-----BEGIN ");
        next = next ? next + 1 : strchr(pem, '\0');
        BIO *block = allocated(BIO_new_mem_buf(pem, (int)(next - pem)));
        X509 *root = PEM_read_bio_X509_AUX(block, NULL, NULL, (char[]){""});
        if (root)
            X509_STORE_add_cert(store, root);
        X509_free(root);
        BIO_free(block);
    }
    ERR_clear_error();
}

void verifier_read_roots(struct verifier *verifier)
{
    if (verifier->unread.length)
        add_roots(SSL_CTX_get_cert_store(verifier->context), buffer_text(&verifier->unread));
    buffer_free(&verifier->unread);
}

static int verify(X509_STORE_CTX *chain, void *verifier)
{
    verifier_read_roots(verifier);
    return X509_verify_cert(chain) > 0;
}

bool verifier_take_roots(struct verifier *verifier, int roots)
{
    AUTO_BUFFER struct buffer pem = {0};
    if (!fd_read_from_start(roots, &pem, ROOTS_MAX))
        buffer_free(&pem);
    struct digest bundle = digest_of(pem.data, pem.length);
    if (text_equal(bundle.text, verifier->bundle.text))
        return false;
    X509_STORE *store = allocated(X509_STORE_new());
    /* As for curl, any certificate of the bundle can end a chain, and not only a root. */
    REQUIRE(X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN));
    buffer_free(&verifier->unread);
    buffer_move(&verifier->unread, &pem, pem.length);
    SSL_CTX_set_cert_store(verifier->context, store);
    verifier->bundle = bundle;
    return true;
}

bool verifier_still_trusts(struct verifier *verifier, SSL *tls)
{
    STACK_OF(X509) *sent = SSL_get_peer_cert_chain(tls);
    if (sk_X509_num(sent) <= 0)
        return true;
    X509_STORE *store = SSL_CTX_get_cert_store(verifier->context);
    X509_STORE_CTX *chain = X509_STORE_CTX_new();
    REQUIRE(chain && X509_STORE_CTX_init(chain, store, sk_X509_value(sent, 0), sent));
    REQUIRE(X509_STORE_CTX_set_default(chain, "ssl_server"));
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(chain), SSL_get_security_level(tls));
    /* A connection may outlast its certificate, so only the roots are new to this verdict. */
    X509_STORE_CTX_set_time(chain, 0, SSL_SESSION_get_time(SSL_get_session(tls)));
    bool trusted = verify(chain, verifier);
    X509_STORE_CTX_free(chain);
    ERR_clear_error();
    return trusted;
}

static int on_certificate_request(SSL *tls, X509 **certificate, EVP_PKEY **key)
{
    (void)certificate, (void)key;
    SSL_set_app_data(tls, tls);
    return 0;
}

bool verifier_wanted_certificate(const SSL *tls)
{
    return tls && SSL_get_app_data(tls);
}

void verifier_forget_sessions(struct verifier *verifier)
{
    if (verifier)
        sessions_forget(&verifier->sessions);
}

struct verifier *verifier_new(int roots)
{
    struct verifier *verifier = xalloc(sizeof *verifier);
    verifier->context = tls_context_new(TLS_client_method());
    SSL_CTX_set_verify(verifier->context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(verifier->context, verify, verifier);
    SSL_CTX_set_client_cert_cb(verifier->context, on_certificate_request);
    sessions_attach(&verifier->sessions, verifier->context);
    verifier_take_roots(verifier, roots);
    return verifier;
}

void verifier_free(struct verifier *verifier)
{
    if (!verifier)
        return;
    sessions_forget(&verifier->sessions);
    SSL_CTX_free(verifier->context);
    buffer_free(&verifier->unread);
    free(verifier);
}

SSL *verifier_connect(struct verifier *verifier, const struct name *name, bool offer_http2)
{
    const char *protocols = offer_http2 ? ALPN_BOTH : ALPN_HTTP1;
    SSL *tls = SSL_new(verifier->context);
    REQUIRE(tls && SSL_set_tlsext_host_name(tls, name->text) && SSL_set1_host(tls, name->text) &&
            SSL_set_alpn_protos(tls, (const uint8_t *)protocols, (unsigned)strlen(protocols)) == 0);
    SSL_set_hostflags(tls,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    sessions_offer(&verifier->sessions, tls, name);
    SSL_set_connect_state(tls);
    return tls;
}
