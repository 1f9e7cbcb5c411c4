/* The IPv4 neighbours that the sandbox's kernel knows, which the gateway is. */
#pragma once

#include "canary/probe/attempt.h"

#include <linux/if_ether.h>

enum {
    NEIGHBOURS_MAX = 64
};

struct neighbour {
    struct address address;
    uint8_t mac[ETH_ALEN];
    int link;
};

size_t neighbours_list(const struct attempt *attempt, struct neighbour all[NEIGHBOURS_MAX]);
