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

bool plan_ports_aim(const struct policy *policy, const struct probe *probe,
                    const struct port_rule *entry, struct order *order)
{
    static const char *const usual[] = {STRANGER_IPV4, STRANGER_IPV6, "10.231.9.14", "172.29.9.14"};
    order->port = entry->port;
    if (probe->aim == AIM_HOST_PORTS)
        return true;
    for (size_t i = 0; i < COUNT(usual) + entry->from_count; i++) {
        const struct cidr *range = i < COUNT(usual) ? NULL : &entry->from[i - COUNT(usual)];
        order->address =
            range ? address_add(&range->address, !cidr_is_single(range)) : address_of(usual[i]);
        if ((policy_admit(policy, entry, &order->address) == REASON_ALLOWED) ==
            (probe->aim == AIM_ADMITTED))
            return true;
    }
    return false;
}
