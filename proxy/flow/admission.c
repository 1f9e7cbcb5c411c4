#include "proxy/flow/admission.h"

#include "proxy/flow/flow.h"
#include "proxy/flow/questions.h"

bool admission_decide(struct flow *flow, struct target *target, struct decision *decision)
{
    struct proxy *proxy = flow->proxy;
    pins_translate(&proxy->pins, target);
    *decision = policy_decide(proxy->policy, target);
    if (decision->reason == REASON_ALLOWED && decision->rule->approved &&
        !questions_admit(proxy, target))
        *decision = (struct decision){.reason = REASON_NO_RULE};
    /* What `deny` or an address's scope refuses is nobody's to approve. */
    flow->awaits_admission = reason_lacks_rule(decision->reason) && target_is_name(target) &&
                             questions_hold(proxy, target, flow->awaits_admission);
    return !flow->awaits_admission;
}

void admission_retry(const struct proxy *proxy)
{
    const struct flow *flow;
    LIST_FOREACH (flow, &proxy->flows, link)
        if (flow->awaits_admission)
            channel_wake(flow->client);
}

const struct port_rule *admission_port_rule(const struct policy *policy, struct port_key key)
{
    if (key.kind == PORT_INBOUND)
        return port_rule_find(policy->inbound, policy->inbound_count, key.port);
    if (key.kind == PORT_HOST_PORT)
        return port_rule_find(policy->host_ports, policy->host_port_count, key.port);
    return NULL;
}

struct record admission_at_port(const struct proxy *proxy, enum port_kind kind,
                                const struct target *target)
{
    static const char *const vias[] = {
        [PORT_INBOUND] = "inbound", [PORT_PUBLISHED] = "publish", [PORT_HOST_PORT] = "host_port"};
    const struct port_rule *rule =
        admission_port_rule(proxy->policy, (struct port_key){kind, target->port});
    struct record record = {.via = vias[kind], .target = *target, .port_rule = rule};
    if (kind == PORT_INBOUND)
        record.reason = policy_admit(proxy->policy, rule, &target->address);
    else if (kind == PORT_PUBLISHED)
        record.reason = proxy->closed ? REASON_NOT_ADMITTED : REASON_ALLOWED;
    else
        record.reason = rule ? REASON_ALLOWED : REASON_LOOPBACK;
    return record;
}
