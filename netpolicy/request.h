/*
 * Which rule decides a request, where a host has several, and the entries of `deny` that take only
 * some requests.
 *
 * A rule claims the requests that its `paths` and `methods` match. Of those that claim one, the
 * narrowest path decides, and then the rule that lists methods. So that there always is a
 * narrowest, two siblings' patterns must lie apart, or one inside the other.
 */
#pragma once

#include "netpolicy/policy.h"

enum {
    SIBLING_PATHS_MAX = 1024, /* of the rules that share a host and port; one with none counts 1 */
    SIBLING_PORTS_MAX = 16,
    DENIED_REQUESTS_MAX = 1024
};

/* A number for the rule's `paths` and `methods`, by which a later policy's rule is known for it. */
uint64_t rule_claim_key(const struct rule *rule);

static inline bool rules_claim_alike(const struct rule *a, const struct rule *b)
{
    return rule_claim_key(a) == rule_claim_key(b);
}

/* Sets the `label` of each rule that has a sibling. */
void siblings_label(const struct policy *policy);

/* Whether the rule can share this port with those that have it. */
MUST_CHECK bool siblings_admit(struct siblings earlier, const struct rule *rule, uint16_t port,
                               struct error *error);

/*
 * Takes the entry, also on failure. The rules that it applies to must be inspected, which
 * policy_check_request_denials sees to once the policy has them all.
 */
MUST_CHECK bool policy_add_request_denial(struct policy *policy, struct request_denial denial,
                                          struct error *error);
MUST_CHECK bool policy_check_request_denials(const struct policy *policy, struct error *error);
void request_denial_free(struct request_denial *denial);
bool request_denial_applies(const struct request_denial *denial, const struct target *target);

/* Whether a request's path or method can change what policy_decide says of its target. */
bool policy_tells_requests_apart(const struct policy *policy, const struct target *target);

/* The path may have a query. The rule that it gives has yet to check the request itself. */
struct decision policy_decide_request(const struct policy *policy, const struct target *target,
                                      const char *method, const char *path);
