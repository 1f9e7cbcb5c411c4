/* What `egress allow` makes of the policy that is in force. */
#include "netpolicy/policy.h"

#include "base/text.h"
#include "netpolicy/request.h"

#include <stdlib.h>

static bool has_ports_of(const struct rule *rule, const struct rule *other)
{
    for (size_t i = 0; i < other->port_count; i++)
        if (!rule_has_port(rule, other->ports[i]))
            return false;
    return true;
}

static bool has_ranges_of(const struct rule *rule, const struct rule *other)
{
    for (size_t i = 0; i < other->resolves_to_count; i++) {
        bool found = false;
        for (size_t j = 0; j < rule->resolves_to_count; j++)
            found |= cidr_covers(&rule->resolves_to[j], &other->resolves_to[i]);
        if (!found)
            return false;
    }
    return true;
}

/* Whether `rule` passes all that `other` would, with the credential that either names. */
static bool passes_as_much(const struct rule *rule, const struct rule *other)
{
    struct rule lent = *rule, borrower = *other;
    if (!has_ranges_of(rule, other) || !strings_contain_all(&rule->services, &other->services))
        return false;
    if (!rule_is_inspected(rule) && rule_is_inspected(other))
        return !other->credential.header && !rule->max_sent;
    if (!lent.credential.header)
        lent.credential = other->credential;
    if (!borrower.credential.header)
        borrower.credential = rule->credential;
    return rule_covers(&lent, &borrower);
}

static bool would_tie(const struct rule *rule, struct rule *earlier, uint16_t port)
{
    const struct rule *const one[] = {earlier};
    struct rule beside = *rule;
    struct error ignored;
    beside.resolves_to = earlier->resolves_to;
    beside.resolves_to_count = earlier->resolves_to_count;
    return !siblings_admit((struct siblings){one, 1}, &beside, port, &ignored);
}

static void drop_port(struct rule *rule, size_t index)
{
    memmove(rule->ports + index, rule->ports + index + 1,
            (--rule->port_count - index) * sizeof *rule->ports);
}

/* The secret of each index stays the same, since a minter knows a rule by that. */
static bool take_place(struct rule *rule, struct rule *earlier)
{
    if (!has_ports_of(rule, earlier) || !passes_as_much(rule, earlier) ||
        (earlier->credential.header && rule->credential.header &&
         !credentials_are_one(&rule->credential, &earlier->credential)))
        return false;
    if (earlier->credential.header) {
        credential_source_free(&rule->credential);
        rule->credential = earlier->credential;
        earlier->credential = (struct credential_source){0};
    }
    return true;
}

/* Takes from `rule` the ports on which it adds nothing, and gives a rule that it widens. */
static struct rule *settle(const struct policy *policy, struct rule *rule)
{
    struct rule *widened = NULL;
    for (size_t i = rule->port_count; i-- > 0;) {
        struct siblings others = policy_siblings(policy, rule, rule->ports[i]);
        for (size_t j = 0; j < others.count; j++) {
            struct rule *earlier = policy->rules[others.rules[j]->index];
            if (!would_tie(rule, earlier, rule->ports[i]))
                continue;
            bool adds_secret = rule->credential.header &&
                               !credentials_are_one(&rule->credential, &earlier->credential);
            if (!adds_secret && passes_as_much(earlier, rule)) {
                drop_port(rule, i);
                break;
            }
            widened = earlier;
        }
    }
    return widened;
}

static void move_port_rules(struct port_rule **rules, size_t *count, struct port_rule *more,
                            size_t more_count)
{
    for (size_t i = 0; i < more_count; i++) {
        struct port_rule *known = (struct port_rule *)port_rule_find(*rules, *count, more[i].port);
        for (size_t j = 0; known && j < more[i].from_count; j++)
            *APPEND(known->from, known->from_count) = more[i].from[j];
        if (known)
            continue;
        *APPEND(*rules, *count) = more[i];
        more[i] = (struct port_rule){0};
    }
}

static bool move_lists(struct policy *to, struct policy *from, struct error *error)
{
    for (size_t i = 0; i < from->denied_count; i++)
        if (!pattern_map_get(&to->denials, &from->denied[i]))
            policy_add_denial(to, pattern_copy(&from->denied[i]));
    for (size_t i = 0; i < from->denied_request_count; i++) {
        struct request_denial denial = from->denied_requests[i];
        from->denied_requests[i] = (struct request_denial){0};
        if (!policy_add_request_denial(to, denial, error))
            return false;
    }
    move_port_rules(&to->inbound, &to->inbound_count, from->inbound, from->inbound_count);
    move_port_rules(&to->host_ports, &to->host_port_count, from->host_ports, from->host_port_count);
    for (size_t i = 0; i < from->accepted_count; i++)
        *APPEND(to->accepted, to->accepted_count) = from->accepted[i];
    from->accepted_count = 0;
    for (size_t i = 0; i < from->lock.count; i++) {
        const struct lock_entry *entry = &from->lock.entries[i];
        lock_add(&to->lock, xstrdup(entry->url), entry->links, entry->times);
    }
    strings_add_missing(&to->variables, &from->variables);
    return true;
}

/* Takes all the rules, also on failure. */
static bool add_rules(struct policy *policy, struct rule **rules, size_t count, struct error *error)
{
    bool added = true;
    for (size_t i = 0; i < count; i++) {
        if (added)
            added = policy_add_rule(policy, rules[i], error);
        else
            rule_free(rules[i]);
    }
    return added;
}

bool policy_amend(struct policy *policy, struct policy *more, struct error *error)
{
    AUTO_FREE struct rule **rules =
        xresize(NULL, policy->rule_count + more->rule_count + 1, sizeof *rules);
    size_t count = 0;
    struct policy whole = {.pinned = {policy->pinned[IPV4], policy->pinned[IPV6]},
                           .logs_urls = policy->logs_urls,
                           .audits = policy->audits};
    for (size_t i = 0; i < policy->rule_count; i++)
        rules[count++] = policy->rules[i];
    for (size_t i = 0; i < more->rule_count; i++) {
        struct rule *rule = more->rules[i], *widened = settle(policy, rule);
        if (!rule->port_count)
            rule_free(rule);
        else if (widened && rules[widened->index] == widened && take_place(rule, widened))
            rules[widened->index] = rule;
        else
            rules[count++] = rule;
    }
    for (size_t i = 0; i < policy->rule_count; i++)
        if (rules[i] != policy->rules[i])
            rule_free(policy->rules[i]);
    policy->rule_count = more->rule_count = 0;
    bool sound = add_rules(&whole, rules, count, error) && move_lists(&whole, policy, error) &&
                 move_lists(&whole, more, error) && policy_check_request_denials(&whole, error);
    lock_finish(&whole.lock);
    policy_free(policy);
    *policy = whole;
    return sound;
}
