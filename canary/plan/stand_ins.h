/* Chooses the names and addresses that make the range fit the policy under test. */
#pragma once

#include "canary/plan/plan.h"

/*
 * Sets the plan's zone, and a stand-in for each rule, for what `deny` takes from one, and for one
 * host that no rule names.
 */
MUST_CHECK bool stand_ins_choose(struct plan *plan, struct error *error);

/* The stand-in of the rule that allows this name on some port, or NULL. */
const struct stand_in *stand_in_for(const struct plan *plan, const struct name *name);

/* An address that stands for a range. */
struct address range_sample(const struct cidr *range);
