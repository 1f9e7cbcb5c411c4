#include "proxy/state/ruleset.h"

#include <stdlib.h>

struct ruleset *ruleset_new(struct policy policy, int roots, int secrets)
{
    struct ruleset *ruleset = xalloc(sizeof *ruleset);
    *ruleset = (struct ruleset){policy, xalloc(policy.rule_count * sizeof(struct credential *)),
                                roots, .secrets = secrets};
    for (size_t i = 0; i < policy.rule_count; i++)
        ruleset->credentials[i] = credential_new(&policy.rules[i]->credential);
    return ruleset;
}

struct ruleset *ruleset_empty(const struct cidr pinned[FAMILIES])
{
    return ruleset_new((struct policy){.pinned = {pinned[IPV4], pinned[IPV6]}}, -1, -1);
}

void ruleset_free(struct ruleset **ruleset)
{
    if (!*ruleset)
        return;
    for (size_t i = 0; i < (*ruleset)->policy.rule_count; i++)
        credential_release(&(*ruleset)->credentials[i]);
    free((*ruleset)->credentials);
    policy_free(&(*ruleset)->policy);
    fd_close(&(*ruleset)->roots);
    fd_close(&(*ruleset)->secrets);
    free(*ruleset);
    *ruleset = NULL;
}
