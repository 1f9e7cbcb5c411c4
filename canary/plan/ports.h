/* The orders for a policy's inbound ports and host ports. */
#pragma once

#include "canary/plan/plan.h"

enum {
    PORTS_TESTED = 64 /* of each kind */
};

/* The entries that the probe aims at. *count is 0 for a probe of any other aim. */
const struct port_rule *plan_ports_for(const struct policy *policy, const struct probe *probe,
                                       size_t *count);

/* Aims the order at an entry. For `inbound` its address is the caller's. False if there is no such
 * caller. */
bool plan_ports_aim(const struct plan *plan, const struct probe *probe,
                    const struct port_rule *entry, struct order *order);
