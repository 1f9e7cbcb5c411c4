#include "proxy/budget.h"

#include <stdlib.h>

/* A period is cut into slices. Bytes count until their whole slice is a period old. */
enum {
    SLICES = 50
};

struct budget {
    uint64_t total, spent[SLICES + 1];
    int64_t newest; /* the number of the latest slice */
};

void budgets_init(struct budgets *budgets, const struct policy *policy)
{
    *budgets =
        (struct budgets){xalloc(policy->rule_count * sizeof(struct budget *)), policy->rule_count};
}

void budgets_free(struct budgets *budgets)
{
    for (size_t i = 0; i < budgets->count; i++)
        free(budgets->by_rule[i]);
    free(budgets->by_rule);
}

static void advance(struct budget *budget, int64_t slice)
{
    for (int i = 0; i <= SLICES && budget->newest < slice; i++) {
        uint64_t *expired = &budget->spent[++budget->newest % (SLICES + 1)];
        budget->total -= *expired;
        *expired = 0;
    }
    budget->newest = slice;
}

bool budgets_spend(struct budgets *budgets, const struct rule *rule, uint64_t size, int64_t now_ms)
{
    if (!rule->max_sent)
        return true;
    if (!budgets->by_rule[rule->index])
        budgets->by_rule[rule->index] = xalloc(sizeof(struct budget));
    struct budget *budget = budgets->by_rule[rule->index];
    if (rule->max_sent_seconds)
        advance(budget, now_ms / (1000L * rule->max_sent_seconds / SLICES));
    if (size > rule->max_sent - budget->total)
        return false;
    budget->total += size;
    budget->spent[budget->newest % (SLICES + 1)] += size;
    return true;
}
