/* A connection to a server that carries exchanges. */
#pragma once

#include "proxy/http/exchange.h"

struct origin {
    LIST_ENTRY(origin) link;
    struct proxy *proxy;
    struct target target;
    bool secure;
    bool forwarded; /* the connection is to the upstream proxy: see forwarding.h */
    bool for_upgrade;
    bool for_upload; /* either means that HTTP/2 is not offered */
    /* The one client that may use it, in HTTP/1.1, since some logins belong to the connection. NULL
     * if it is shared. */
    const struct flow *owner;
    /* The one client whose requests it may carry if they cannot be repeated. They then meet no
     * stale connection that the client would not have had alone. NULL once that client has left. */
    const struct flow *client;
    bool posted; /* it has carried such a request */
    struct dial *dial;
    struct channel *channel;
    struct event *timer;
    const struct origin_protocol *protocol; /* NULL until it is connected */
    void *state;
    TAILQ_HEAD(, exchange) exchanges;
    bool early; /* it was dialled ahead of its first request, which has yet to come */
    /* What ended it while it was early; or NULL. With a `via` it is the dial's, and is logged. */
    struct record *failure;
    bool revoked;
    bool used; /* it has carried a response, so the server may close it at any time */
};

struct origin_protocol {
    void (*step)(struct origin *origin);
    bool (*has_room)(const struct origin *origin, const struct exchange *exchange);
    /* The client has left in mid-exchange. False if the connection cannot be used again. */
    bool (*abandon)(struct origin *origin, struct exchange *exchange);
    size_t state_size;
    void (*start)(struct origin *origin); /* these two may be NULL */
    void (*release)(struct origin *origin);
};

/* For the pool. A new origin is given its connection by one of the next two. */
struct origin *origin_new(struct flow *client, const struct target *target, bool secure);
void origin_dial(struct origin *origin);
void origin_adopt(struct origin *origin, struct channel *channel);
void origin_set_early(struct origin *origin, bool early);
bool origin_offers_http2(const struct origin *origin);

/* An origin that has failed answers at once, and is freed. */
void origin_carry(struct origin *origin, struct exchange *exchange);

/* Takes an exchange away from its origin, if it has one. */
void origin_abandon(struct exchange *exchange);

/* For a protocol: the exchange is complete, and the connection stays. */
void origin_release(struct exchange *exchange);

/* For a protocol: the server did nothing with a released exchange. False if it cannot go again. */
MUST_CHECK bool origin_resend(struct exchange *exchange);

/* The connection is lost, with every exchange on it. Frees the origin. */
void origin_fail(struct origin *origin, enum reason reason, const char *detail);

/* Frees an origin that carries no exchange. */
void origin_close(struct origin *origin);

/* Speaks HTTP/1.1 to a server, one exchange at a time. */
extern const struct origin_protocol http1_origin;

/* Speaks HTTP/2 to a server, many exchanges at once. */
extern const struct origin_protocol http2_origin;
