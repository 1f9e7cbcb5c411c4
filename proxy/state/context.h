/* What the parts of one proxy share. */
#pragma once

#include "audit/write/audit.h"
#include "base/os/events.h"
#include "base/token_bucket.h"
#include "control/bodies.h"
#include "proxy/io/listener.h"
#include "proxy/io/pipes.h"
#include "proxy/state/approvals.h"
#include "proxy/state/budget.h"
#include "proxy/state/fetches.h"
#include "proxy/state/issued.h"
#include "proxy/state/pins.h"
#include "proxy/state/ruleset.h"

#include <sys/queue.h>

/* Connections on their way into the sandbox that have no socket yet. */
struct forwards {
    TAILQ_HEAD(, forward) waiting;
    size_t count, asked;
};

struct proxy {
    struct event_base *base;
    const struct fence *fence; /* NULL for a proxy that stands alone */
    const struct upstream *upstream;
    struct ruleset *ruleset, *prepared;
    const struct policy *policy; /* that of `ruleset` */
    struct approvals approvals;
    bool closed;      /* no policy is in force, so not even a published port is served */
    bool delivering;  /* the workload has ended, so it cannot learn of a failure */
    bool undelivered; /* and something that it had sent was lost */
    struct audit *audit;
    struct pins pins;
    struct lookups *lookups;
    struct pipes pipes;
    struct budgets budgets;
    struct issued issued;
    struct fetches fetches;
    int *retired; /* the `secrets` of earlier rulesets, which are revoked when these close */
    size_t retired_count;
    size_t held_size;          /* of the request bodies that are being collected */
    size_t windows_size;       /* of the HTTP/2 windows that servers have been granted */
    size_t replays_size;       /* of the bodies that are kept to be sent again */
    struct ca *ca;             /* NULL until some rule is inspected */
    struct verifier *verifier; /* NULL until some server is verified */
    bool roots_changed;        /* by the latest change of ruleset */
    int route;                 /* netlink, on the host's side */
    LIST_HEAD(, flow) flows;
    LIST_HEAD(, origin) origins;
    LIST_HEAD(, exchange) exchanges;
    LIST_HEAD(, port_listener) port_listeners;
    LIST_HEAD(, relayed) relayed;
    struct forwards forwards[2]; /* from the gateway, and from the sandbox's own loopback */
    size_t flow_count, flow_limit, origin_count, exchange_count, relayed_count;
    struct token_bucket queries;
    int monitor; /* the socket for requests of its own */
    struct listener listener;
    struct event *monitoring, *resolving, *sandbox_log, *gateway_log, *sweeping, *renewing;
};
