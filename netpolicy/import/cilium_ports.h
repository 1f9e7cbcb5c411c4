/* One entry of a Cilium rule's toPorts. */
#pragma once

#include "netpolicy/import/sketch.h"

/* Allows `host` on the entry's TCP ports, within its HTTP rules. */
MUST_CHECK bool cilium_allow_ports(struct sketch *sketch, const struct node *host,
                                   const struct node *entry, struct error *error);
