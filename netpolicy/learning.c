#include "netpolicy/policy.h"

#include "netpolicy/presets/preset.h"

static bool add(struct policy *policy, const char *range, enum access access, struct error *error)
{
    struct rule *rule = xalloc(sizeof *rule);
    rule->origin = xstrdup(LEARNING_ORIGIN);
    rule->access = access;
    rule->learns = true;
    /* That is how the requests of each protocol are recognised. */
    rule->protocols[PROTOCOL_GIT_FETCH] = rule->protocols[PROTOCOL_OCI_PULL] =
        rule->protocols[PROTOCOL_GIT_PUSH] = access == ACCESS_WRITE;
    rule->deletes_refs = access == ACCESS_WRITE;
    rule->pattern = pattern_of_all(range);
    if (access == ACCESS_TCP)
        rule_add_port(rule, 0); /* it stands for each port that no other rule has */
    return policy_add_rule(policy, rule, error);
}

/* The workload must look for its packages where it will under the presets. */
static void adopt_variables(struct policy *policy)
{
    AUTO_STRINGS struct strings names = {0};
    presets_list(&names);
    for (size_t i = 0; i < names.count; i++) {
        struct policy preset;
        if (preset_load(&preset, names.items[i]))
            strings_add_all(&policy->variables, (const char *const *)preset.variables.items);
        policy_free(&preset);
    }
}

bool learning_open(struct policy *policy, struct error *error)
{
    if (!add(policy, "0.0.0.0/0", ACCESS_TCP, error) ||
        !add(policy, "2000::/3", ACCESS_TCP, error) || !add(policy, NULL, ACCESS_TCP, error) ||
        !add(policy, NULL, ACCESS_WRITE, error))
        return false;
    adopt_variables(policy);
    return true;
}
