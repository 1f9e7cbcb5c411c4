#include "netpolicy/upstream.h"

#include <stdlib.h>

void upstream_free(struct upstream *upstream)
{
    for (size_t i = 0; i < upstream->bypass_count; i++)
        pattern_free(&upstream->bypass[i]);
    free(upstream->bypass);
    free(upstream->resolvers);
    memory_forget(upstream->auth);
    strings_free(&upstream->bypass_flags);
    strings_free(&upstream->resolver_flags);
    *upstream = (struct upstream){0};
}

bool upstream_carries(const struct upstream *upstream, const struct target *target)
{
    for (size_t i = 0; i < upstream->bypass_count; i++)
        if (pattern_matches(&upstream->bypass[i], target))
            return false;
    return upstream->proxy.port != 0;
}

bool upstream_may_resolve(const struct upstream *upstream, const struct policy *policy,
                          const struct rule *rule)
{
    /* The workload chose such a name, and it may be a private host's. */
    if (rule->audits || rule->approved)
        return false;
    return !upstream->vet && rule->resolves_to_count == 0 && policy->denied_range_count == 0;
}
