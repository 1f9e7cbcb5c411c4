/*
 * The witness of `canary live`, on a host of the user's. It faces the internet, so it confines
 * itself before it reads a byte, and all that it holds has a bound.
 *
 *     sensor thread   packets ---------------------------------------> runs
 *     main thread     listeners -> connections wait for first bytes    ^
 *                     name server                |                     |
 *     pool            the web server, DNS by TCP, or a run's channel --+
 */
#pragma once

#include "base/token_bucket.h"
#include "canary/witness/channel/channel.h"
#include "canary/witness/live/callers.h"
#include "canary/witness/live/runs.h"
#include "canary/witness/servers/servers.h"

#include <sys/queue.h>

enum {
    LISTEN_MAX = 2, /* one address of each family */
    NODE_SOCKETS = 4
};

struct service_settings {
    struct secret secret;
    struct introduction introduction;
    struct address only[LISTEN_MAX]; /* if either is set, it keeps to these addresses of the host */
    struct address own[LISTEN_MAX];  /* where it serves the zone */
    uint16_t port;                   /* of the channel */
    SSL_CTX *tls;                    /* of the web server */
};

struct witness_service {
    const struct service_settings *settings;
    struct runs runs;
    struct event_base *events;
    SSL_CTX *channel_tls;
    struct server server;

    int netfilter; /* it owns the table */
    int catch_all;

    /* sensor.c */
    pthread_mutex_t sensor_lock;
    struct capture capture;
    int node_sockets[NODE_SOCKETS];
    uint32_t node_dropped;

    /* listeners.c */
    TAILQ_HEAD(, newcomer) newcomers;
    size_t newcomer_count;

    struct pool *pool;
    struct callers *callers;
    struct token_bucket long_answers;
};

/* Opens all that needs privilege, and then gives privilege up. */
MUST_CHECK bool service_open(struct witness_service *service,
                             const struct service_settings *settings, struct error *error);

/* Serves until a signal ends the process. */
_Noreturn void service_run(struct witness_service *service);

/* The parts of that. */
bool service_has_address(const struct witness_service *service, const struct address *address);

/* Has the kernel give the catch-all listener each connection that no service of the host takes. */
MUST_CHECK bool catch_all_open(struct witness_service *service, struct error *error);

/* It listens only while there is a run. At other times, closed ports refuse as they always did. */
void catch_all_enable(const struct witness_service *service, bool enabled);

MUST_CHECK bool sensor_open(struct witness_service *service, struct error *error);
void sensor_enable(const struct witness_service *service, bool enabled);
void *sensor_watch(void *service);

/* Reads all that is waiting. */
void sensor_read(struct witness_service *service);

MUST_CHECK bool listeners_start(struct witness_service *service, struct error *error);

struct pool *pool_new(struct witness_service *service);

/* Has a thread serve the connection, which it takes. It may end an earlier one to make room. */
void pool_serve(struct pool *pool, struct connection conn, struct caller *caller,
                enum relation relation);
struct caller *pool_caller_of(struct connection *conn);

/* For that thread: what its latest bytes had to do with a run. Others get to send only a little. */
void pool_account(struct connection *conn, enum relation relation, size_t size);

MUST_CHECK bool name_server_open(struct witness_service *service, struct error *error);
void name_server_serve(struct connection *conn);

/* Writes the reply to one query, or nothing. By UDP it is seldom longer than the query. */
void name_server_reply(struct witness_service *service, struct reader query, bool by_udp,
                       struct buffer *reply);

/* The web server's certificate: that of a file, which is made if it is missing; or for NULL a new
 * one. Either of ours vouches only for names in the zone. */
MUST_CHECK bool service_certificate(SSL_CTX *tls, const char *path, const struct name *zone,
                                    struct error *error);

/* Serves `canary live`, for as long as its run lasts. */
void service_serve_channel(struct connection *conn);
