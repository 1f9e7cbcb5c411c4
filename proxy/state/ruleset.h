/* A policy with its credentials: what a proxy enforces, and what a reload replaces. */
#pragma once

#include "netpolicy/policy.h"
#include "proxy/credential/credential.h"

struct ruleset {
    struct policy policy;
    struct credential **credentials; /* by rule */
    int roots;                       /* the open bundle that servers are verified against, or -1 */
    int secrets;                     /* the socket on which minters send new ones, or -1 */
    bool amends; /* the one in force, whose secrets, minters and approvals go on */
};

/* Takes all three. */
struct ruleset *ruleset_new(struct policy policy, int roots, int secrets);

/* One that denies everything, for a sandbox with these pinned ranges. */
struct ruleset *ruleset_empty(const struct cidr pinned[FAMILIES]);

/* Wipes and frees *ruleset unless it is NULL, and clears it. */
void ruleset_free(struct ruleset **ruleset);

/* NULL if the rule has none. */
static inline struct credential *ruleset_credential(const struct ruleset *ruleset,
                                                    const struct rule *rule)
{
    return rule->credential.header ? ruleset->credentials[rule->index] : NULL;
}
