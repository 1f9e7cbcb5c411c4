#include "netpolicy/policy.h"

static struct rule *rule_new(struct pattern pattern, enum access access, uint16_t port)
{
    struct rule *rule = xalloc(sizeof *rule);
    *rule = (struct rule){pattern, access, .audits = true, .origin = xstrdup(AUDITING_ORIGIN)};
    rule_add_port(rule, port);
    return rule;
}

/* Otherwise its requests would pass unread. */
static bool inspect_for(struct policy *policy, const struct request_denial *denial,
                        struct error *error)
{
    static const uint16_t web[] = {80, 443};
    const uint16_t *ports = denial->port_count ? denial->ports : web;
    for (size_t i = 0; i < (denial->port_count ? denial->port_count : COUNT(web)); i++)
        if (!policy_rule_for(policy, &denial->pattern, ports[i]) &&
            !policy_add_rule(
                policy, rule_new(pattern_copy(&denial->pattern), ACCESS_WRITE, ports[i]), error))
            return false;
    return true;
}

bool auditing_open(struct policy *policy, struct error *error)
{
    static const char *const ranges[] = {"0.0.0.0/0", "2000::/3", NULL};
    policy->audits = true;
    for (size_t i = 0; i < policy->denied_request_count; i++)
        if (!inspect_for(policy, &policy->denied_requests[i], error))
            return false;
    /* Port 0 stands for each port that no other rule has. */
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (!policy_add_rule(policy, rule_new(pattern_of_all(ranges[i]), ACCESS_TCP, 0), error))
            return false;
    return true;
}
