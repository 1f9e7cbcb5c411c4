/* One decision, as it is logged and explained. */
#pragma once

#include "netpolicy/policy.h"

/* The names of the headers that were taken out of a request. Their values are never kept. */
enum {
    DROPPED_MAX = 16,
    DROPPED_NAME_SIZE = 48
};

enum drop_cause {
    DROP_NONE,
    DROP_HARMLESS, /* the response means the same without it, so only the log names it */
    DROP_READ,
    DROP_READ_ALWAYS, /* `headers` cannot keep it */
    DROP_READ_LOGIN,
    DROP_CREDENTIAL,
    DROP_PLAIN_HTTP, /* it held the placeholder, and no secret takes its place */
    DROP_METHODS,
    DROP_PATHS,
    DROP_ROUTING, /* it could make the request one that a sibling or `deny` decides */
    DROP_OTHER_HOST
};

struct dropped {
    struct drop {
        char name[DROPPED_NAME_SIZE]; /* in lower case, and cut short if need be */
        uint8_t cause;
    } items[DROPPED_MAX];
    size_t count;
    bool more; /* some found no room */
};

/* Lists each name once. In a full list, one that matters takes the place of a harmless one. */
void dropped_add(struct dropped *dropped, const char *name, enum drop_cause cause);

#define DETAIL_CLIENT_CERTIFICATE "it asks for a client certificate"
#define DETAIL_SRV "type 33"

struct record {
    enum reason reason;
    const char *via; /* where it was made: dns, packet, tcp, tls, http, connect, or a listener */
    struct target target;
    const struct rule *rule;
    const struct port_rule *port_rule; /* in place of `rule`, at a listener */
    const struct target *upstream;     /* the proxy that carries it, or NULL */
    bool delegated;                    /* that proxy resolves the name, so no address was vetted */
    bool forwarded;                    /* and it takes requests, since it refused a CONNECT */
    struct address address;            /* the address dialled or refused, if it came to that */
    char request[READ_PATH_MAX + 32];  /* the method and path, if it is inspected */
    char detail[256];                  /* may hold the workload's own text */
    struct dropped dropped;            /* of an inspected request */
    const char *url;                   /* for `egress learn --lock`: the whole URL; or NULL */
    const struct strings *refs, *values; /* what a push changes, and a checked body has; or NULL */
    bool waived;        /* --audit lets it pass, as it does all that one of its own rules decides */
    enum reason waiver; /* for which it would then have been refused */
    bool early;         /* its connection was made for a request that had yet to come */
    bool as_not_found;  /* a refusal after which a 404 makes the client go on */
};

/* Whether it was the network that failed, rather than the policy that refused. */
bool record_is_failure(const struct record *record);

/* Whether it passes only because of --audit. */
bool record_is_waived(const struct record *record);

/* As the log has it. */
const char *record_decision(const struct record *record);

/* Whether a record's `request` is the list that npm sends of what it installed. */
bool record_is_npm_audit(const char *request);

/* The reason in words, with the address and detail. On the heap, and safe to print. */
char *record_explain(const struct record *record);
