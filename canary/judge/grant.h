/* Any entry of a policy that opens something: a rule, an inbound port, or a port of the host. */
#pragma once

#include "netpolicy/policy.h"

enum grant_kind {
    GRANT_NONE,
    GRANT_RULE,
    GRANT_INBOUND,
    GRANT_HOST_PORT,
};

/* A zeroed grant grants nothing. */
struct grant {
    enum grant_kind kind;
    char name[sizeof "**." + NAME_MAX_LENGTH]; /* with `origin`, how the report refers to it */
    const char *origin;
    const struct acceptance *accept;
    const struct rule *rule;      /* for a rule */
    const struct port_rule *port; /* for the other two */
};

/* Each gives no grant for NULL. */
struct grant grant_of_rule(const struct rule *rule);
struct grant grant_of_port(enum grant_kind kind, const struct port_rule *port);

/* Every entry of a policy. */
size_t grant_count(const struct policy *policy);
struct grant grant_at(const struct policy *policy, size_t index);
