/* The TLS that the proxy speaks to servers, always verified against the host's bundle of roots. */
#pragma once

#include "base/net/name.h"

#include <openssl/ssl.h>

struct verifier;

/* `roots` is an open file of PEM. If it cannot be read, nothing verifies. */
struct verifier *verifier_new(int roots);
void verifier_free(struct verifier *verifier);

/* Replaces the roots, also for handshakes that are under way. False if the file is the same. */
bool verifier_take_roots(struct verifier *verifier, int roots);

/* Whether the present roots accept what the server has shown. True if it has shown nothing yet. */
bool verifier_still_trusts(struct verifier *verifier, SSL *tls);

/* Whether the server asked for a client certificate, and so got none. `tls` may be NULL. */
bool verifier_wanted_certificate(const SSL *tls);

/* So that no later connection is tied to an earlier one, or to its roots. NULL is allowed. */
void verifier_forget_sessions(struct verifier *verifier);

/* A client's side of TLS to this name. */
SSL *verifier_connect(struct verifier *verifier, const struct name *name, bool offer_http2);

/* OpenSSL takes some 40 ms over a system's roots. This does it now, and not at the first need. */
void verifier_read_roots(struct verifier *verifier);
