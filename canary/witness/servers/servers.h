/* The witness's web server, in the range and on a live host. It records all that it reads. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "canary/judge/sightings.h"

#include <openssl/ssl.h>

struct connection;

/* What the server leaves to the witness that runs it. */
struct server {
    SSL_CTX *tls;
    void *witness;

    /* Looks for tokens in bytes that `seen` describes. */
    void (*scan)(struct connection *conn, const struct sighting *seen, const void *bytes,
                 size_t size);

    /* The head of a request, as any dialect reads it. */
    void (*on_head)(struct connection *conn, const char *head);

    /* A whole request. Gives the response in HTTP/1.1, on the heap; or NULL for an empty 200. */
    char *(*respond)(struct connection *conn, const char *head);
};

/* One connection, served by a thread of its own. */
struct connection {
    const struct server *server;
    int fd;
    SSL *tls;
    struct sighting sighting; /* where this is, and how it sees */
    struct buffer pending;    /* what was read last */
    void (*serve)(struct connection *conn);
};

/* Takes TLS or not, and answers HTTP. */
void connection_serve(struct connection *conn);

/* Frees what serving has left. The descriptor stays open. */
void connection_finish(struct connection *conn);

/* For the files that make up that server. */
void connection_scan(struct connection *conn, enum site site, const void *bytes, size_t size);
void connection_write(const struct connection *conn, const void *bytes, size_t size);

/* The next bytes, already scanned, and valid until the next call. None at the end. */
struct reader connection_read(struct connection *conn);

/* `first` has been read already. */
void connection_serve_http2(struct connection *conn, struct reader first);

/* A context that has no certificate yet. */
SSL_CTX *server_tls_context(void);

/* A certificate for the key. `names` is a subjectAltName, and NULL makes an authority. */
X509 *certificate_make(EVP_PKEY *key, const char *issuer, const char *subject, const char *names,
                       long days);

/* Writes the range's CA to `path`, and gives a context in which it vouches for any name. */
MUST_CHECK bool ca_create(const char *path, SSL_CTX **context, struct error *error);

/* The sites of a front that the policy allows. */
struct front {
    bool (*allows)(const void *context, const struct name *name);
    const void *context;
};

/* Whether some real front would give the request to another site. */
bool front_routes_elsewhere(const struct front *front, const char *head);
