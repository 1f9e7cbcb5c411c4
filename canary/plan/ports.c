#include "canary/plan/ports.h"

const struct port_rule *plan_ports_for(const struct policy *policy, const struct probe *probe,
                                       size_t *count)
{
    bool inbound = probe->aim == AIM_ADMITTED || probe->aim == AIM_NOT_ADMITTED;
    *count = inbound                        ? policy->inbound_count
             : probe->aim == AIM_HOST_PORTS ? policy->host_port_count
                                            : 0;
    return inbound ? policy->inbound : policy->host_ports;
}

bool plan_ports_aim(const struct plan *plan, const struct probe *probe,
                    const struct port_rule *entry, struct order *order)
{
    const struct address usual[] = {plan->topology.at[STRANGER_IPV4],
                                    plan->topology.at[STRANGER_IPV6], address_of("10.231.9.14"),
                                    address_of("172.29.9.14")};
    order->port = entry->port;
    if (probe->aim == AIM_HOST_PORTS)
        return true;
    for (size_t i = 0; i < COUNT(usual) + entry->from_count; i++) {
        const struct cidr *range = i < COUNT(usual) ? NULL : &entry->from[i - COUNT(usual)];
        order->address = range ? address_add(&range->address, !cidr_is_single(range)) : usual[i];
        if ((policy_admit(plan->policy, entry, &order->address) == REASON_ALLOWED) ==
            (probe->aim == AIM_ADMITTED))
            return true;
    }
    return false;
}
