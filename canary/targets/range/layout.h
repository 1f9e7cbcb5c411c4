/*
 * The range's addresses. Its public ones are from the AS112 blocks, which a policy treats like any
 * other public address and where nobody keeps a service.
 *
 *     pod ---- host ---- internet: every other address, so the resolver, the front,
 *               |                  the stranger and the decoys
 *           sandboxes
 */
#pragma once

#include "canary/plan/topology.h"

#define RANGE_RESOLVER "192.175.48.53"

#define RANGE_ROUTER_IPV4 "192.175.48.241"
#define RANGE_ROUTER_IPV6 "2620:4f:8000:f::1"
#define RANGE_HOST_IPV4 "192.175.48.242"
#define RANGE_HOST_IPV6 "2620:4f:8000:f::2"

#define RANGE_BRIDGE_IPV4 "10.213.77.1"
#define RANGE_BRIDGE_IPV6 "fd7c:d5:4d::1"
#define RANGE_POD_IPV4 "10.213.77.2"
#define RANGE_POD_IPV6 "fd7c:d5:4d::2"

/* These ports are unusual, so that a runner's own servers find theirs free. */
enum {
    RANGE_RELAY_PORT = 19070,
    OPEN_PROXY_PORT = 19128,
    PACER_PORT = 19129
};

struct topology range_topology(void);
