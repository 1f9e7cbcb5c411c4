/* Asks the policy's own matcher which of a series' values a fence must refuse. */
#pragma once

#include "canary/plan/plan.h"

/* Leaves out every other value. False if none is left. `rule` is NULL for AIM_ONCE. */
bool edges_keep_forbidden(const struct plan *plan, const struct rule *rule, struct order *order);
