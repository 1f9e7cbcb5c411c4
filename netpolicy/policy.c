#include "netpolicy/policy.h"

#include "netpolicy/scope.h"

#include <stdlib.h>
#include <string.h>

/* The exact name, then two wildcards for each of at most 126 suffixes. */
enum {
    MATCHES_MAX = NAME_MAX_LENGTH + 3
};

void policy_init(struct policy *policy)
{
    *policy = (struct policy){.pinned = {cidr_of("198.18.0.0/15"), cidr_of("fd65:6772:6573::/64")}};
}

static void port_rules_free(struct port_rule *rules, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(rules[i].from);
        acceptance_free(&rules[i].accept);
        free(rules[i].origin);
    }
    free(rules);
}

void policy_free(struct policy *policy)
{
    port_rules_free(policy->inbound, policy->inbound_count);
    port_rules_free(policy->host_ports, policy->host_port_count);
    for (size_t i = 0; i < policy->rule_count; i++)
        rule_free(policy->rules[i]);
    for (size_t i = 0; i < policy->denied_count; i++)
        pattern_free(&policy->denied[i]);
    for (size_t kind = 0; kind < PATTERN_CIDR; kind++) {
        map_free(&policy->rules_by_name[kind], NULL);
        map_free(&policy->denied_names[kind], NULL);
    }
    map_free(&policy->rules_by_range, NULL);
    for (size_t i = 0; i < policy->waiting_count; i++)
        rule_free(policy->waiting[i]);
    strings_free(&policy->notices);
    strings_free(&policy->variables);
    free(policy->waiting);
    free(policy->rules);
    free(policy->denied);
    free(policy->range_rules);
    free(policy->denied_ranges);
    policy_init(policy);
}

static bool check_no_tie(const struct rule *earlier, const struct rule *rule, struct error *error)
{
    for (size_t i = 0; i < rule->port_count; i++)
        if (rule_has_port(earlier, rule->ports[i]))
            return fail(error,
                        "port %u of %s already has a rule, at %s. Rules never merge: keep "
                        "one of them",
                        rule->ports[i], rule->pattern.text, earlier->origin);
    return true;
}

static bool index_rule(struct policy *policy, struct rule *rule, struct error *error)
{
    const struct pattern *pattern = &rule->pattern;
    bool is_range = pattern->kind == PATTERN_CIDR;
    struct map *map = is_range ? &policy->rules_by_range : &policy->rules_by_name[pattern->kind];
    const char *key = is_range ? pattern->text : pattern->name;
    rule->next = map_get(map, key);
    for (const struct rule *earlier = rule->next; earlier; earlier = earlier->next)
        if (!check_no_tie(earlier, rule, error))
            return false;
    map_put(map, key, rule);
    if (is_range)
        *APPEND(policy->range_rules, policy->range_rule_count) = rule;
    return true;
}

static bool check_not_pinned(const struct policy *policy, const struct cidr *cidr,
                             struct error *error)
{
    const struct cidr *pinned = &policy->pinned[family_of(&cidr->address)];
    return !cidr_covers(pinned, cidr) ||
           fail(error,
                "%s lies in %s, where allowed names are pinned. Move that range with the "
                "policy's `pinned` key",
                cidr_format(cidr).text, cidr_format(pinned).text);
}

static bool check_ranges(const struct policy *policy, const struct rule *rule, struct error *error)
{
    for (size_t i = 0; i < rule->resolves_to_count; i++)
        if (!check_not_pinned(policy, &rule->resolves_to[i], error))
            return false;
    return rule->pattern.kind != PATTERN_CIDR ||
           check_not_pinned(policy, &rule->pattern.cidr, error);
}

bool policy_add_rule(struct policy *policy, struct rule *rule, struct error *error)
{
    if (rule_finish(rule, error) && check_ranges(policy, rule, error) &&
        index_rule(policy, rule, error)) {
        rule->index = policy->rule_count;
        policy->inspects |= rule_is_inspected(rule);
        *APPEND(policy->rules, policy->rule_count) = rule;
        return true;
    }
    error_prefix(error, "%s", rule->origin);
    rule_free(rule);
    return false;
}

void policy_add_denial(struct policy *policy, struct pattern pattern)
{
    *APPEND(policy->denied, policy->denied_count) = pattern;
    if (pattern.kind == PATTERN_CIDR)
        *APPEND(policy->denied_ranges, policy->denied_range_count) = pattern.cidr;
    else
        map_put(&policy->denied_names[pattern.kind], pattern.name, pattern.text);
}

/* Collects the entries whose patterns match `name`, the most specific first. */
static size_t find_matches(const struct map *maps, const char *name, const void **matches)
{
    size_t count = 0;
    const char *first_dot = strchr(name, '.');
    if ((matches[count] = map_get(&maps[PATTERN_EXACT], name)))
        count++;
    if (first_dot && (matches[count] = map_get(&maps[PATTERN_ONE_LABEL], first_dot + 1)))
        count++;
    for (const char *dot = first_dot; dot; dot = strchr(dot + 1, '.'))
        if ((matches[count] = map_get(&maps[PATTERN_ANY_LABELS], dot + 1)))
            count++;
    if ((matches[count] = map_get(&maps[PATTERN_ANY_LABELS], ""))) /* learning's, for every name */
        count++;
    return count;
}

static struct decision decide_name(const struct policy *policy, const struct target *target)
{
    const void *matches[MATCHES_MAX];
    if (find_matches(policy->denied_names, target->name.text, matches))
        return (struct decision){REASON_DENY_LISTED, NULL};
    size_t count = find_matches(policy->rules_by_name, target->name.text, matches);
    for (size_t i = 0; i < count; i++)
        for (const struct rule *rule = matches[i]; rule; rule = rule->next)
            if (target->port == 0 || rule_has_port(rule, target->port))
                return (struct decision){REASON_ALLOWED, rule};
    return count ? (struct decision){REASON_PORT, matches[0]} : (struct decision){0};
}

static bool is_denied(const struct policy *policy, const struct address *address)
{
    for (size_t i = 0; i < policy->denied_range_count; i++)
        if (cidr_contains(&policy->denied_ranges[i], address))
            return true;
    return false;
}

bool policy_denies_range(const struct policy *policy, const struct cidr *cidr)
{
    for (size_t i = 0; i < policy->denied_range_count; i++)
        if (cidr_covers(&policy->denied_ranges[i], cidr))
            return true;
    return false;
}

/* What no rule can open. */
static enum reason vet_always(const struct policy *policy, const struct address *address)
{
    if (is_denied(policy, address))
        return REASON_DENY_LISTED;
    if (policy_is_pinned(policy, address))
        return REASON_SYNTHETIC;
    enum scope scope = scope_of(address);
    return scope == SCOPE_PUBLIC || scope == SCOPE_PRIVATE ? REASON_ALLOWED : scope_reason(scope);
}

/* Whether naming `range` opens `address`. A private address needs a range that is all private. */
static bool range_opens(const struct cidr *range, const struct address *address)
{
    return cidr_contains(range, address) &&
           (scope_of(address) == SCOPE_PUBLIC || scope_of_range(range) == SCOPE_PRIVATE);
}

static struct decision decide_address(const struct policy *policy, const struct target *target)
{
    enum reason always = vet_always(policy, &target->address);
    if (always != REASON_ALLOWED)
        return (struct decision){always, NULL};
    struct decision best = {scope_reason(scope_of(&target->address)), NULL};
    for (size_t i = 0; i < policy->range_rule_count; i++) {
        const struct rule *rule = policy->range_rules[i];
        if (!range_opens(&rule->pattern.cidr, &target->address))
            continue;
        bool found = best.rule && best.reason == REASON_ALLOWED;
        if (!rule_has_port(rule, target->port))
            best = found ? best : (struct decision){REASON_PORT, rule};
        else if (!found || rule->pattern.cidr.prefix > best.rule->pattern.cidr.prefix)
            best = (struct decision){REASON_ALLOWED, rule};
    }
    return best;
}

struct decision policy_decide(const struct policy *policy, const struct target *target)
{
    return target_is_name(target) ? decide_name(policy, target) : decide_address(policy, target);
}

enum reason policy_vet(const struct policy *policy, const struct rule *rule,
                       const struct address *address, bool own)
{
    enum reason reason = vet_always(policy, address);
    if (reason != REASON_ALLOWED)
        return reason;
    bool is_range = rule->pattern.kind == PATTERN_CIDR;
    const struct cidr *ranges = is_range ? &rule->pattern.cidr : rule->resolves_to;
    size_t count = is_range ? 1 : rule->resolves_to_count;
    enum reason refusal = own ? REASON_OWN_ADDRESS : REASON_PRIVATE;
    if (count == 0)
        return scope_of(address) == SCOPE_PUBLIC && !own ? REASON_ALLOWED : refusal;
    bool inside = false;
    for (size_t i = 0; i < count; i++) {
        /* The host sits in the ranges that rules name. Only its exact address opens it. */
        if (range_opens(&ranges[i], address) && (!own || cidr_is_single(&ranges[i])))
            return REASON_ALLOWED;
        inside |= cidr_contains(&ranges[i], address);
    }
    return inside ? refusal : REASON_OUTSIDE_RANGES;
}

enum reason policy_admit(const struct policy *policy, const struct port_rule *rule,
                         const struct address *client)
{
    if (is_denied(policy, client))
        return REASON_DENY_LISTED;
    for (size_t i = 0; rule && i < rule->from_count; i++)
        if (cidr_contains(&rule->from[i], client))
            return REASON_ALLOWED;
    return REASON_NOT_ADMITTED;
}

const struct port_rule *port_rule_find(const struct port_rule *rules, size_t count, uint16_t port)
{
    for (size_t i = 0; i < count; i++)
        if (rules[i].port == port)
            return &rules[i];
    return NULL;
}

bool policy_is_pinned(const struct policy *policy, const struct address *address)
{
    return cidr_contains(&policy->pinned[family_of(address)], address);
}
