/*
 * How much has been sent under each rule that has a max_sent. Every byte is kept, for the whole
 * execution and for each period that a rate can have, in the account of the rule that sent it. A
 * rule of a later policy counts each such account once, if it decides any host and port that the
 * account's rule decided. So no series of reloads forgets a byte, or counts one twice. Among
 * siblings, an account passes to the rule with the same paths and methods, and to those that are
 * new.
 */
#pragma once

#include "netpolicy/policy.h"

struct budgets {
    const struct policy *policy; /* borrowed, until budgets_carry has returned */
    struct budget **by_rule;     /* NULL until a rule is asked for something */
    size_t count;
    struct account **accounts; /* of earlier policies */
    size_t account_count;
    struct map accounts_by_scope;
};

void budgets_init(struct budgets *budgets, const struct policy *policy);
void budgets_free(struct budgets *budgets);

/* Moves to a new policy. */
void budgets_carry(struct budgets *budgets, const struct policy *policy, int64_t now_ms);

/*
 * Spends all of `size` or none of it. No stretch of a rate's period ever holds more than its limit.
 */
MUST_CHECK bool budgets_spend(struct budgets *budgets, const struct rule *rule, uint64_t size,
                              int64_t now_ms);
