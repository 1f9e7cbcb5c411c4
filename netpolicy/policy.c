#include "netpolicy/policy.h"

#include "netpolicy/request.h"
#include "netpolicy/scope.h"

#include <search.h>
#include <stdlib.h>

/* The rules that have one pattern. */
struct group {
    const struct rule *latest;
    void *by_port; /* a tsearch tree of port_entry */
};

struct port_entry {
    uint16_t port;
    struct rule **rules;
    size_t count;
};

static int compare_ports(const void *left, const void *right)
{
    const struct port_entry *a = left, *b = right;
    return a->port - b->port;
}

static struct port_entry *group_entry(const struct group *group, uint16_t port)
{
    struct port_entry **entry =
        group ? tfind(&(struct port_entry){.port = port}, &group->by_port, compare_ports) : NULL;
    return entry ? *entry : NULL;
}

static struct rule *group_find(const struct group *group, uint16_t port)
{
    const struct port_entry *entry = group_entry(group, port);
    return entry ? entry->rules[0] : NULL;
}

/* A rule on port 0 is learning's, and has each port that no other has. */
static const struct rule *group_rule(const struct group *group, uint16_t port)
{
    const struct rule *rule = group_find(group, port);
    return rule ? rule : group_find(group, 0);
}

static void port_entry_free(void *value)
{
    free(((struct port_entry *)value)->rules);
    free(value);
}

static void group_free(void *value)
{
    struct group *group = value;
    tdestroy(group->by_port, port_entry_free);
    free(group);
}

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
    for (size_t i = 0; i < policy->denied_request_count; i++)
        request_denial_free(&policy->denied_requests[i]);
    for (size_t i = 0; i < policy->accepted_count; i++)
        probe_acceptance_free(policy->accepted[i]);
    map_free(&policy->accepted_by_probe, NULL);
    pattern_map_free(&policy->groups, group_free);
    pattern_map_free(&policy->denials, NULL);
    for (size_t i = 0; i < policy->waiting_count; i++)
        rule_free(policy->waiting[i]);
    lock_free(&policy->lock);
    strings_free(&policy->lock_flags);
    strings_free(&policy->lock_files);
    strings_free(&policy->idle_locks);
    strings_free(&policy->mirrors);
    strings_free(&policy->notices);
    strings_free(&policy->variables);
    strings_free(&policy->sandbox.read_only);
    strings_free(&policy->sandbox.writable);
    strings_free(&policy->sandbox.hidden);
    strings_free(&policy->sandbox.variables);
    free(policy->waiting);
    free(policy->rules);
    free(policy->denied);
    free(policy->denied_requests);
    free(policy->accepted);
    free(policy->range_rules);
    free(policy->service_rules);
    policy_init(policy);
}

static bool check_no_tie(const struct policy *policy, const struct rule *rule, struct error *error)
{
    for (size_t i = 0; i < rule->port_count; i++)
        if (!siblings_admit(policy_siblings(policy, rule, rule->ports[i]), rule, rule->ports[i],
                            error))
            return false;
    return true;
}

static void index_rule(struct policy *policy, struct rule *rule)
{
    struct group *group = pattern_map_get(&policy->groups, &rule->pattern);
    if (!group) {
        group = xalloc(sizeof *group);
        pattern_map_put(&policy->groups, &rule->pattern, group);
        if (rule->pattern.kind == PATTERN_CIDR)
            *APPEND(policy->range_rules, policy->range_rule_count) = rule;
    }
    group->latest = rule;
    if (rule->services.count)
        *APPEND(policy->service_rules, policy->service_rule_count) = rule;
    for (size_t i = 0; i < rule->port_count; i++) {
        struct port_entry *entry = group_entry(group, rule->ports[i]);
        if (!entry) {
            entry = xalloc(sizeof *entry);
            entry->port = rule->ports[i];
            allocated(tsearch(entry, &group->by_port, compare_ports));
        }
        entry->rules = xresize(entry->rules, ++entry->count, sizeof(struct rule *));
        entry->rules[entry->count - 1] = rule;
        policy->has_siblings |= entry->count > 1;
    }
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
    if (rule->access == ACCESS_READ && policy->lock_flags.count) {
        strings_add_all(&rule->lock_files, (const char *const *)policy->lock_flags.items);
        rule->locked = true;
    }
    if (rule_finish(rule, error) && check_ranges(policy, rule, error) &&
        check_no_tie(policy, rule, error)) {
        index_rule(policy, rule);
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
    policy->denied_range_count += pattern.kind == PATTERN_CIDR;
    pattern_map_put(&policy->denials, &pattern, pattern.text);
}

bool policy_add_acceptance(struct policy *policy, struct probe_acceptance *entry,
                           struct error *error)
{
    const struct probe_acceptance *earlier = policy_acceptance_of(policy, entry->probe);
    if (earlier) {
        error_set(error, "%s: %s is already accepted, at %s. Keep one of them", entry->origin,
                  entry->probe, earlier->origin);
        probe_acceptance_free(entry);
        return false;
    }
    *APPEND(policy->accepted, policy->accepted_count) = entry;
    map_put(&policy->accepted_by_probe, entry->probe, entry);
    return true;
}

const struct probe_acceptance *policy_acceptance_of(const struct policy *policy, const char *probe)
{
    return map_get(&policy->accepted_by_probe, probe);
}

struct rule *policy_rule_of(const struct policy *policy, const struct pattern *pattern,
                            uint16_t port)
{
    return group_find(pattern_map_get(&policy->groups, pattern), port);
}

struct siblings policy_siblings(const struct policy *policy, const struct rule *rule, uint16_t port)
{
    const struct port_entry *entry =
        group_entry(pattern_map_get(&policy->groups, &rule->pattern), port);
    return entry ? (struct siblings){(const struct rule *const *)entry->rules, entry->count}
                 : (struct siblings){0};
}

static const struct rule *find_covering(const struct policy *policy, const struct pattern *pattern,
                                        uint16_t port, const struct group *passed_over)
{
    void *groups[COVERING_MAX];
    size_t count = pattern_map_covering(&policy->groups, pattern, groups);
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = group_rule(groups[i], port);
        if (rule && groups[i] != passed_over)
            return rule;
    }
    return NULL;
}

const struct rule *policy_rule_for(const struct policy *policy, const struct pattern *pattern,
                                   uint16_t port)
{
    return find_covering(policy, pattern, port, NULL);
}

const struct rule *policy_rule_around(const struct policy *policy, const struct pattern *pattern,
                                      uint16_t port)
{
    return find_covering(policy, pattern, port, pattern_map_get(&policy->groups, pattern));
}

bool policy_denies(const struct policy *policy, const struct pattern *pattern)
{
    void *denials[COVERING_MAX];
    return pattern_map_covering(&policy->denials, pattern, denials) > 0;
}

bool policy_denies_range(const struct policy *policy, const struct cidr *cidr)
{
    return policy_denies(policy, &(struct pattern){.kind = PATTERN_CIDR, .cidr = *cidr});
}

static struct decision decide_name(const struct policy *policy, const struct target *target)
{
    struct pattern name = {.kind = PATTERN_EXACT, .name = target->name.text};
    void *groups[COVERING_MAX];
    if (policy_denies(policy, &name))
        return (struct decision){.reason = REASON_DENY_LISTED};
    size_t count = pattern_map_covering(&policy->groups, &name, groups);
    if (count == 0)
        return (struct decision){0};
    const struct group *nearest = groups[0];
    if (target->port == 0)
        return (struct decision){REASON_ALLOWED, .rule = nearest->latest};
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = group_rule(groups[i], target->port);
        if (rule)
            return (struct decision){REASON_ALLOWED, .rule = rule};
    }
    return (struct decision){REASON_PORT, .rule = nearest->latest};
}

static bool is_denied(const struct policy *policy, const struct address *address)
{
    struct cidr single = cidr_single(address);
    return policy_denies_range(policy, &single);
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
        return (struct decision){.reason = always};
    struct pattern address = {.kind = PATTERN_CIDR, .cidr = cidr_single(&target->address)};
    struct decision refusal = {.reason = scope_reason(scope_of(&target->address))};
    void *groups[COVERING_MAX];
    size_t count = pattern_map_covering(&policy->groups, &address, groups);
    for (size_t i = 0; i < count; i++) {
        const struct group *group = groups[i];
        if (!range_opens(&group->latest->pattern.cidr, &target->address))
            continue;
        const struct rule *rule = group_rule(group, target->port);
        if (rule)
            return (struct decision){REASON_ALLOWED, .rule = rule};
        if (!refusal.rule)
            refusal = (struct decision){REASON_PORT, .rule = group->latest};
    }
    return refusal;
}

struct decision policy_decide(const struct policy *policy, const struct target *target)
{
    if (!target_is_name(target))
        return decide_address(policy, target);
    struct decision decision = decide_name(policy, target);
    /* `deny` wins over --audit, which could not see the requests on this port. */
    if (decision.reason == REASON_ALLOWED && decision.rule->audits && target->port &&
        !rule_is_inspected(decision.rule) && policy_tells_requests_apart(policy, target))
        return (struct decision){.reason = REASON_DENY_LISTED};
    const struct rule *approved = policy->approved && reason_lacks_rule(decision.reason)
                                      ? map_get(policy->approved, target_format(target).text)
                                      : NULL;
    return approved ? (struct decision){REASON_ALLOWED, .rule = approved} : decision;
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
