/* The TLS that the proxy speaks to servers, always verified against the host's trust store. */
#pragma once

#include "base/error.h"
#include "base/name.h"

#include <openssl/ssl.h>

/* Fails if SSL_CERT_FILE is set and cannot be read. */
MUST_CHECK bool verifier_check(struct error *error);

/* A client's side of TLS to this name. *context is made on first use, which takes some 30 ms. */
SSL *verifier_connect(SSL_CTX **context, const struct name *name, bool offer_http2);
