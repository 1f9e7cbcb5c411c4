/* A connection to a server that carries exchanges, and the pool of such connections. */
#pragma once

#include "proxy/http/exchange.h"

struct origin {
    LIST_ENTRY(origin) link;
    struct proxy *proxy;
    struct target target;
    /* Plain HTTP stays with one client, since some authentication is tied to the connection. */
    const struct flow *owner;
    struct dial *dial;
    struct channel *channel;
    struct event *timer;
    const struct origin_protocol *protocol; /* NULL until it is connected */
    void *state;
    TAILQ_HEAD(, exchange) exchanges;
    bool used; /* it has carried a response, so the server may close it at any time */
};

struct origin_protocol {
    void (*step)(struct origin *origin);
    bool (*has_room)(const struct origin *origin);
    /* The client has left in mid-exchange. False if the connection cannot be used again. */
    bool (*abandon)(struct origin *origin, struct exchange *exchange);
    size_t state_size;
};

/* Gives an allowed exchange to a connection, dialling one if none is free. */
void origin_submit(struct exchange *exchange);

/* Takes an exchange away from its origin, if it has one. */
void origin_abandon(struct exchange *exchange);

/* For a protocol: the exchange is complete, and the connection stays. */
void origin_release(struct exchange *exchange);

/*
 * For a protocol: the connection is lost. Its exchanges fail, unless the server can only have
 * closed it for being idle, in which case they are sent again. Frees the origin.
 */
void origin_fail(struct origin *origin, enum reason reason, const char *detail);

/* Frees an origin that carries no exchange. */
void origin_close(struct origin *origin);
void origin_close_owned(const struct flow *owner);
