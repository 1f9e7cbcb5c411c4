#include "proxy/budget.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A period is cut into slices. Bytes count until their whole slice is a period old. */
enum {
    SLICES = 50
};

struct budget {
    uint64_t total, spent[SLICES + 1];
    int64_t newest; /* the number of the latest slice */
    uint32_t seconds;
    bool inherited;
    char *pattern;
    size_t port_count;
    uint16_t ports[];
};

void budgets_init(struct budgets *budgets, const struct policy *policy)
{
    *budgets = (struct budgets){.by_rule = xalloc(policy->rule_count * sizeof(struct budget *)),
                                .count = policy->rule_count};
}

static void budget_free(struct budget *budget)
{
    if (budget)
        free(budget->pattern);
    free(budget);
}

void budgets_free(struct budgets *budgets)
{
    for (size_t i = 0; i < budgets->count; i++)
        budget_free(budgets->by_rule[i]);
    for (size_t i = 0; i < budgets->idle_count; i++)
        budget_free(budgets->idle[i]);
    free(budgets->by_rule);
    free(budgets->idle);
}

static void advance(struct budget *budget, int64_t now_ms)
{
    if (!budget->seconds)
        return;
    int64_t slice = now_ms / (1000L * budget->seconds / SLICES);
    for (int i = 0; i <= SLICES && budget->newest < slice; i++) {
        uint64_t *expired = &budget->spent[++budget->newest % (SLICES + 1)];
        budget->total -= *expired;
        *expired = 0;
    }
    budget->newest = slice;
}

static struct budget *budget_of(struct budgets *budgets, const struct rule *rule, int64_t now_ms)
{
    struct budget *budget = budgets->by_rule[rule->index];
    if (!budget) {
        size_t ports = rule->port_count * sizeof *rule->ports;
        budget = budgets->by_rule[rule->index] = xalloc(sizeof *budget + ports);
        budget->seconds = rule->max_sent_seconds;
        budget->pattern = xstrdup(rule->pattern.text);
        budget->port_count = rule->port_count;
        memcpy(budget->ports, rule->ports, ports);
    }
    advance(budget, now_ms);
    return budget;
}

static bool is_heir(const struct rule *rule, const struct budget *budget)
{
    if (!rule->max_sent || !text_equal(rule->pattern.text, budget->pattern))
        return false;
    for (size_t i = 0; i < budget->port_count; i++)
        if (rule_has_port(rule, budget->ports[i]))
            return true;
    return false;
}

/* Under another period, what still counts is taken to have been sent just now. */
static void inherit(struct budget *heir, struct budget *old, int64_t now_ms)
{
    advance(old, now_ms);
    for (int64_t i = 0; i <= SLICES; i++)
        heir->spent[heir->seconds == old->seconds ? i : heir->newest % (SLICES + 1)] +=
            old->spent[i];
    heir->total += old->total;
    old->inherited = true;
}

static void bequeath(struct budgets *budgets, struct budget *old, const struct policy *policy,
                     int64_t now_ms)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        if (is_heir(policy->rules[i], old))
            inherit(budget_of(budgets, policy->rules[i], now_ms), old, now_ms);
    if (old->inherited)
        budget_free(old);
    else
        *APPEND(budgets->idle, budgets->idle_count) = old;
}

void budgets_carry(struct budgets *budgets, const struct policy *policy, int64_t now_ms)
{
    struct budgets old = *budgets;
    budgets_init(budgets, policy);
    for (size_t i = 0; i < old.count; i++)
        if (old.by_rule[i])
            bequeath(budgets, old.by_rule[i], policy, now_ms);
    for (size_t i = 0; i < old.idle_count; i++)
        bequeath(budgets, old.idle[i], policy, now_ms);
    free(old.by_rule);
    free(old.idle);
}

bool budgets_spend(struct budgets *budgets, const struct rule *rule, uint64_t size, int64_t now_ms)
{
    if (!rule->max_sent)
        return true;
    struct budget *budget = budget_of(budgets, rule, now_ms);
    /* A reload may have set the limit below what was already spent. */
    if (size > (budget->total < rule->max_sent ? rule->max_sent - budget->total : 0))
        return false;
    budget->total += size;
    budget->spent[budget->newest % (SLICES + 1)] += size;
    return true;
}
