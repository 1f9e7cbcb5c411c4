#include "proxy/state/budget.h"

#include "base/buffer.h"
#include "base/crypto/digest.h"
#include "netpolicy/request.h"
#include "proxy/state/meter.h"

#include <stdlib.h>
#include <string.h>

/* A more specific rule, which kept one port of its hosts from an account's rule. */
struct exception {
    struct pattern pattern;
    uint16_t port;
};

/* What was sent under one rule, and the hosts and ports that the rule decided. */
struct account {
    struct meter sent;
    struct pattern pattern;
    uint16_t *ports;
    size_t port_count;
    struct exception *exceptions;
    size_t exception_count;
    uint64_t claim, *sibling_claims; /* by rule_claim_key */
    size_t sibling_count;
    struct digest scope; /* of all those */
};

struct budget {
    struct account *account;
    struct meter inherited;
};

void budgets_init(struct budgets *budgets, const struct policy *policy)
{
    *budgets = (struct budgets){.policy = policy,
                                .by_rule = xalloc(policy->rule_count * sizeof(struct budget *)),
                                .count = policy->rule_count};
}

static struct account *account_new(const struct policy *policy, const struct rule *rule)
{
    struct account *account = xalloc(sizeof *account);
    account->pattern = pattern_copy(&rule->pattern);
    account->ports = xresize(NULL, rule->port_count, sizeof *rule->ports);
    account->port_count = rule->port_count;
    memcpy(account->ports, rule->ports, rule->port_count * sizeof *rule->ports);
    struct siblings siblings = policy_siblings(policy, rule, rule->ports[0]);
    account->claim = siblings.count > 1 ? rule_claim_key(rule) : 0;
    for (size_t i = 0; siblings.count > 1 && i < siblings.count; i++)
        *APPEND(account->sibling_claims, account->sibling_count) =
            rule_claim_key(siblings.rules[i]);
    return account;
}

static void account_free(void *value)
{
    struct account *account = value;
    for (size_t i = 0; i < account->exception_count; i++)
        pattern_free(&account->exceptions[i].pattern);
    free(account->exceptions);
    pattern_free(&account->pattern);
    free(account->ports);
    free(account->sibling_claims);
    free(account);
}

void budgets_free(struct budgets *budgets)
{
    for (size_t i = 0; i < budgets->count; i++) {
        if (budgets->by_rule[i])
            account_free(budgets->by_rule[i]->account);
        free(budgets->by_rule[i]);
    }
    free(budgets->by_rule);
    map_free(&budgets->accounts_by_scope, account_free);
    free(budgets->accounts);
}

/* Tells the account of each rule that would decide for `rule`'s hosts, were it not there. */
static void note_exceptions(const struct budgets *budgets, const struct rule *rule)
{
    for (size_t i = 0; i < rule->port_count; i++) {
        const struct rule *wider =
            policy_rule_around(budgets->policy, &rule->pattern, rule->ports[i]);
        struct siblings siblings =
            wider ? policy_siblings(budgets->policy, wider, rule->ports[i]) : (struct siblings){0};
        for (size_t j = 0; j < siblings.count; j++) {
            const struct budget *budget = budgets->by_rule[siblings.rules[j]->index];
            if (budget)
                *APPEND(budget->account->exceptions, budget->account->exception_count) =
                    (struct exception){pattern_copy(&rule->pattern), rule->ports[i]};
        }
    }
}

static struct digest digest_scope(const struct account *account)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, account->pattern.text);
    for (size_t i = 0; i < account->port_count; i++)
        buffer_format(&text, " %u", account->ports[i]);
    for (size_t i = 0; i < account->exception_count; i++)
        buffer_format(&text, "\n%s %u", account->exceptions[i].pattern.text,
                      account->exceptions[i].port);
    buffer_add(&text, &account->claim, sizeof account->claim);
    buffer_add(&text, account->sibling_claims, account->sibling_count * sizeof account->claim);
    return digest_of(text.data, text.length);
}

/* Takes the account. Those of one scope are kept as one, so reloads alone use no memory. */
static void keep(struct budgets *budgets, struct account *account, int64_t now_ms)
{
    account->scope = digest_scope(account);
    struct account *twin = map_get(&budgets->accounts_by_scope, account->scope.text);
    if (twin) {
        meter_merge(&twin->sent, &account->sent, now_ms);
        account_free(account);
        return;
    }
    map_put(&budgets->accounts_by_scope, account->scope.text, account);
    *APPEND(budgets->accounts, budgets->account_count) = account;
}

void budgets_carry(struct budgets *budgets, const struct policy *policy, int64_t now_ms)
{
    for (size_t i = 0; i < budgets->count; i++)
        note_exceptions(budgets, budgets->policy->rules[i]);
    for (size_t i = 0; i < budgets->count; i++) {
        if (budgets->by_rule[i])
            keep(budgets, budgets->by_rule[i]->account, now_ms);
        free(budgets->by_rule[i]);
    }
    free(budgets->by_rule);
    budgets->policy = policy;
    budgets->by_rule = xalloc(policy->rule_count * sizeof(struct budget *));
    budgets->count = policy->rule_count;
}

static bool is_excepted(const struct account *account, const struct pattern *hosts, uint16_t port)
{
    for (size_t i = 0; i < account->exception_count; i++) {
        const struct exception *exception = &account->exceptions[i];
        if (exception->port == port && pattern_covers(&exception->pattern, hosts))
            return true;
    }
    return false;
}

/* Whether the rule is among these, and could be deciding requests that the account's rule did. */
static bool succeeds(struct siblings siblings, const struct rule *rule,
                     const struct account *account)
{
    uint64_t claim = rule_claim_key(rule);
    bool listed = false, stays = false, stood_beside = false;
    for (size_t i = 0; i < siblings.count; i++) {
        listed |= siblings.rules[i] == rule;
        stays |= rule_claim_key(siblings.rules[i]) == account->claim;
    }
    for (size_t i = 0; i < account->sibling_count; i++)
        stood_beside |= account->sibling_claims[i] == claim && claim != account->claim;
    return listed && !(stays && stood_beside);
}

/* Of two patterns that overlap, one covers the other, and the inner one is what they share. */
static bool inherits(const struct policy *policy, const struct rule *rule,
                     const struct account *account)
{
    const struct pattern *shared = &account->pattern;
    if (!pattern_covers(&rule->pattern, shared)) {
        shared = &rule->pattern;
        if (!pattern_covers(&account->pattern, shared))
            return false;
    }
    for (size_t i = 0; i < account->port_count; i++) {
        uint16_t port = account->ports[i];
        const struct rule *first = policy_rule_for(policy, shared, port);
        if (first && succeeds(policy_siblings(policy, first, port), rule, account) &&
            !is_excepted(account, shared, port))
            return true;
    }
    return false;
}

static struct budget *budget_of(struct budgets *budgets, const struct rule *rule, int64_t now_ms)
{
    struct budget *budget = budgets->by_rule[rule->index];
    if (budget)
        return budget;
    budget = budgets->by_rule[rule->index] = xalloc(sizeof *budget);
    budget->account = account_new(budgets->policy, rule);
    for (size_t i = 0; i < budgets->account_count; i++)
        if (inherits(budgets->policy, rule, budgets->accounts[i]))
            meter_merge(&budget->inherited, &budgets->accounts[i]->sent, now_ms);
    return budget;
}

bool budgets_spend(struct budgets *budgets, const struct rule *rule, uint64_t size, int64_t now_ms)
{
    if (!rule->max_sent)
        return true;
    struct budget *budget = budget_of(budgets, rule, now_ms);
    uint64_t spent = meter_read(&budget->inherited, rule->max_sent_seconds, now_ms) +
                     meter_read(&budget->account->sent, rule->max_sent_seconds, now_ms);
    /* A reload may have set the limit below what was already spent. */
    uint64_t left = spent < rule->max_sent ? rule->max_sent - spent : 0;
    if (size > left)
        return false;
    meter_add(&budget->account->sent, size, now_ms);
    return true;
}
