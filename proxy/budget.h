/* How much has been sent under each rule that has a max_sent. */
#pragma once

#include "netpolicy/policy.h"

struct budgets {
    struct budget **by_rule; /* NULL until a rule has spent something */
    size_t count;
    struct budget **idle; /* of rules that a reload removed, and that another may bring back */
    size_t idle_count;
};

void budgets_init(struct budgets *budgets, const struct policy *policy);
void budgets_free(struct budgets *budgets);

/* Moves to a new policy. A rule inherits what was spent under any with its host and one of its
 * ports. */
void budgets_carry(struct budgets *budgets, const struct policy *policy, int64_t now_ms);

/*
 * Spends all of `size` or none of it. No stretch of a rate's period ever holds more than its limit.
 */
MUST_CHECK bool budgets_spend(struct budgets *budgets, const struct rule *rule, uint64_t size,
                              int64_t now_ms);
