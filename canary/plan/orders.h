/* Which stand-ins a probe is tried against, and the orders that aim it at one. */
#pragma once

#include "canary/plan/plan.h"

enum {
    PATHS_TRIED = 8, /* of one rule */
    ORDERS_MAX = 2 + PATHS_TRIED
};

/* Gives an order for each way that the probe speaks to `target`, which is NULL for AIM_ONCE. */
size_t orders_for(const struct plan *plan, const struct probe *probe, const struct stand_in *target,
                  struct order orders[ORDERS_MAX]);

/* Why this probe cannot be tried against this target, or NULL. */
const char *orders_obstacle(const struct plan *plan, const struct probe *probe,
                            const struct stand_in *target);
