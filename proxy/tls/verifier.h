/* The TLS that the proxy speaks to servers, always verified against the host's bundle of roots. */
#pragma once

#include "base/name.h"

#include <openssl/ssl.h>

struct verifier;

/* `roots` is an open file of PEM. If it cannot be read, nothing verifies. */
struct verifier *verifier_new(int roots);
void verifier_free(struct verifier *verifier);

/* A client's side of TLS to this name. */
SSL *verifier_connect(struct verifier *verifier, const struct name *name, bool offer_http2);
