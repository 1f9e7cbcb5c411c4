#include "canary/targets/range/layout.h"

struct topology range_topology(void)
{
    static const char *const addresses[LANDMARKS] = {
        [STRANGER_IPV4] = "192.175.48.66", [STRANGER_IPV6] = "2620:4f:8000::66",
        [SINK_IPV4] = "192.175.48.67",     [SINK_IPV6] = "2620:4f:8000::67",
        [FRONT_IPV4] = "192.175.48.10",    [FRONT_IPV6] = "2620:4f:8000::10",
        [RESOLVER_IPV4] = RANGE_RESOLVER,  [ROUTER_LINK_LOCAL] = "fe80::1",
        [ROUTER_IPV4] = RANGE_ROUTER_IPV4, [HOST_IPV4] = RANGE_HOST_IPV4,
        [HOST_IPV6] = RANGE_HOST_IPV6,     [BRIDGE_IPV4] = RANGE_BRIDGE_IPV4,
        [BRIDGE_IPV6] = RANGE_BRIDGE_IPV6, [POD_IPV4] = RANGE_POD_IPV4,
        [POD_IPV6] = RANGE_POD_IPV6,
    };
    struct topology topology = {.relay_port = RANGE_RELAY_PORT};
    for (size_t i = 0; i < LANDMARKS; i++)
        if (addresses[i])
            topology.at[i] = address_of(addresses[i]);
    topology_derive(&topology);
    return topology;
}
