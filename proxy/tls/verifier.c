#include "proxy/tls/verifier.h"

#include "proxy/tls/settings.h"

#include <openssl/x509v3.h>
#include <unistd.h>

static const char *chosen_roots(void)
{
    const char *path = getenv("SSL_CERT_FILE");
    return path && *path ? path : NULL;
}

bool verifier_check(struct error *error)
{
    const char *path = chosen_roots();
    if (!path || access(path, R_OK) == 0)
        return true;
    error_set_errno(error, "cannot read %s, which SSL_CERT_FILE names", path);
    return fail_remedy(error, "Give the full path of a file of certificates, or unset it");
}

static SSL_CTX *make_context(void)
{
    SSL_CTX *context = tls_context_new(TLS_client_method());
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    unsetenv("SSL_CERT_DIR"); /* nothing keeps a workload out of the folder that it names */
    /* If the roots do not load, nothing verifies. */
    if (chosen_roots())
        SSL_CTX_load_verify_file(context, chosen_roots());
    else
        SSL_CTX_set_default_verify_paths(context);
    return context;
}

SSL *verifier_connect(SSL_CTX **context, const struct name *name, bool offer_http2)
{
    const char *protocols = offer_http2 ? ALPN_BOTH : ALPN_HTTP1;
    if (!*context)
        *context = make_context();
    SSL *tls = SSL_new(*context);
    REQUIRE(tls && SSL_set_tlsext_host_name(tls, name->text) && SSL_set1_host(tls, name->text) &&
            SSL_set_alpn_protos(tls, (const uint8_t *)protocols, (unsigned)strlen(protocols)) == 0);
    SSL_set_hostflags(tls,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    SSL_set_connect_state(tls);
    return tls;
}
