/* How much has been sent under each rule that has a max_sent. */
#pragma once

#include "netpolicy/policy.h"

struct budgets {
    struct budget **by_rule;
    size_t count;
};

void budgets_init(struct budgets *budgets, const struct policy *policy);
void budgets_free(struct budgets *budgets);

/* Spends all of `size` or none of it. No stretch of a rate's period ever holds more than its limit.
 */
MUST_CHECK bool budgets_spend(struct budgets *budgets, const struct rule *rule, uint64_t size,
                              int64_t now_ms);
