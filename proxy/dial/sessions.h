/* The TLS sessions of the latest servers, by which a new connection skips the certificates. */
#pragma once

#include "base/net/name.h"

#include <openssl/ssl.h>

enum {
    SESSIONS_MAX = 64
};

struct sessions {
    struct saved_session {
        struct name name;
        SSL_SESSION *session;
        /* The last full handshake. No other connection's ticket is taken, so none renews it. */
        const SSL *source;
        time_t verified;
    } saved[SESSIONS_MAX];
    size_t next;
};

/* Saves the sessions of the context's connections from now on. */
void sessions_attach(struct sessions *sessions, SSL_CTX *context);

/* Offers the name's session, or else awaits this connection's. */
void sessions_offer(struct sessions *sessions, SSL *tls, const struct name *name);

void sessions_forget(struct sessions *sessions);
