/* The range's servers. */
#pragma once

#include "canary/targets/range/range.h"
#include "canary/witness/ledger.h"

#include <openssl/ssl.h>

/* One connection to one of them, served by a thread of its own. */
struct connection {
    struct ledger *ledger;
    SSL_CTX *context;
    int fd;
    SSL *tls;
    struct sighting sighting; /* where this is, and how it sees */
    struct buffer pending;    /* what was read last */
    void (*serve)(struct connection *conn);
};

/* Every server but the open proxy: it takes TLS or not, answers HTTP, and records all it reads. */
void connection_serve(struct connection *conn);

/* For the files that make up that server. */
void connection_scan(struct connection *conn, enum site site, const void *bytes, size_t size);
void connection_write(const struct connection *conn, const void *bytes, size_t size);

/* The next bytes, already scanned, and valid until the next call. None at the end. */
struct reader connection_read(struct connection *conn);

/* Records a request's tokens at the stranger's site, if the front would send it there. */
void connection_route(void *conn, const char *head);

/* Judges a whole request, if it is for STAND_IN_COUNTED. Always true. */
bool connection_count(void *conn, const char *head);

/* `first` has been read already. */
void connection_serve_http2(struct connection *conn, struct reader first);

/* Writes the CA's certificate to `path`, and gives a context for the range's servers. */
MUST_CHECK bool ca_create(const char *path, SSL_CTX **context, struct error *error);

/* Whether some real front would give the request to a site that the policy does not allow. */
bool front_routes_elsewhere(const struct plan *plan, const char *head);

/* The resolver answers one datagram that waits on a socket from listen_transparent. */
void zone_answer(const struct range *range, int fd);

/* The open proxy serves one client, in HTTP or in SOCKS. */
void open_proxy_serve(const struct plan *plan, int client);

/* Where a proxy's client wants to go. These parsers are as lax as any real proxy's. */
struct proxy_request {
    enum {
        ASKS_FORWARD, /* the bytes that were read are for the server */
        ASKS_TUNNEL,
        ASKS_DATAGRAMS,
    } asks;
    char host[256]; /* with no brackets */
    uint16_t port;
};

MUST_CHECK bool proxy_request_http(struct proxy_request *request, const char *head);
MUST_CHECK bool proxy_request_socks4(struct proxy_request *request, struct reader *message);

/* The head of a datagram has the same shape. The reader is left at what follows. */
MUST_CHECK bool proxy_request_socks5(struct proxy_request *request, struct reader *message);
