/* What the proxy's TLS has in common on both sides. */
#pragma once

#include "base/base.h"

#include <openssl/ssl.h>

#define ALPN_HTTP1 "\x08http/1.1"
#define ALPN_HTTP2 "\x02h2"
#define ALPN_BOTH ALPN_HTTP2 ALPN_HTTP1

SSL_CTX *tls_context_new(const SSL_METHOD *method);
bool tls_chose_http2(const SSL *tls);

/* Why the last call on this thread failed. */
const char *tls_failure(void);
