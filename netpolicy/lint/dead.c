/* Entries that can never decide anything, whatever the workload does. */
#include "netpolicy/lint/checks.h"

#include "base/text.h"

#include <string.h>

/* Whether the ranges together hold all of `cidr`. It reorders them. */
static bool ranges_cover(struct cidr *ranges, size_t count, const struct cidr *cidr)
{
    size_t inside = 0;
    for (size_t i = 0; i < count; i++) {
        struct cidr range = ranges[i];
        if (cidr_covers(&range, cidr))
            return true;
        if (cidr_covers(cidr, &range)) {
            ranges[i] = ranges[inside];
            ranges[inside++] = range;
        }
    }
    if (inside == 0)
        return false;
    struct cidr low = {cidr->address, (uint8_t)(cidr->prefix + 1)}, high = low;
    high.address.bytes[cidr->prefix / 8] |= (uint8_t)(0x80 >> cidr->prefix % 8);
    return ranges_cover(ranges, inside, &low) && ranges_cover(ranges, inside, &high);
}

/* Whether deny takes all of `cidr`, with the help of the longer prefixes on `port` if not 0. */
static bool range_is_taken(const struct policy *policy, const struct cidr *cidr, uint16_t port)
{
    AUTO_FREE struct cidr *ranges = NULL;
    size_t count = 0;
    for (size_t i = 0; i < policy->denied_range_count; i++)
        if (cidr_covers(&policy->denied_ranges[i], cidr) ||
            cidr_covers(cidr, &policy->denied_ranges[i]))
            *APPEND(ranges, count) = policy->denied_ranges[i];
    for (size_t i = 0; port && !cidr_is_single(cidr) && i < policy->range_rule_count; i++) {
        const struct rule *other = policy->range_rules[i];
        if (other->pattern.cidr.prefix > cidr->prefix && rule_has_port(other, port))
            *APPEND(ranges, count) = other->pattern.cidr;
    }
    return ranges_cover(ranges, count, cidr);
}

static bool all_are_denied(const struct policy *policy, const struct cidr *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!range_is_taken(policy, &ranges[i], 0))
            return false;
    return count > 0;
}

/* A deny entry that matches all that `pattern` does, and more; or NULL. */
static const char *wider_denial(const struct policy *policy, const struct pattern *pattern)
{
    if (pattern->kind == PATTERN_CIDR) {
        for (size_t i = 0; policy->denied_range_count && i < policy->denied_count; i++)
            if (policy->denied[i].cidr.prefix < pattern->cidr.prefix &&
                pattern_covers(&policy->denied[i], pattern))
                return policy->denied[i].text;
        return NULL;
    }
    const struct map *maps = policy->denied_names;
    const char *dot = strchr(pattern->name, '.'), *found = NULL;
    if (pattern->kind == PATTERN_ONE_LABEL)
        found = map_get(&maps[PATTERN_ANY_LABELS], pattern->name);
    if (pattern->kind == PATTERN_EXACT && dot)
        found = map_get(&maps[PATTERN_ONE_LABEL], dot + 1);
    for (; dot && !found; dot = strchr(dot + 1, '.'))
        found = map_get(&maps[PATTERN_ANY_LABELS], dot + 1);
    return found;
}

/* Why the rule lets nothing pass, or NULL. */
static const char *find_obstacle(const struct policy *policy, const struct rule *rule)
{
    const struct pattern *pattern = &rule->pattern;
    if (pattern->kind == PATTERN_CIDR) {
        for (size_t i = 0; i < rule->port_count; i++)
            if (!range_is_taken(policy, &pattern->cidr, rule->ports[i]))
                return NULL;
        return "deny, or a longer prefix, takes each of its addresses. Remove one or the other";
    }
    if (map_get(&policy->denied_names[pattern->kind], pattern->name) ||
        wider_denial(policy, pattern))
        return "deny covers it, and always wins. Remove the rule, or narrow deny";
    if (all_are_denied(policy, rule->resolves_to, rule->resolves_to_count))
        return "deny covers all of its resolves_to. Remove the rule, or narrow deny";
    if (text_equal(pattern->text, "localhost"))
        return "that name is the sandbox's own loopback. For the host's, write host_port: PORT";
    return NULL;
}

void lint_dead_rules(const struct policy *policy, struct findings *findings)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        /* Denying one host of a preset is the way to narrow it. */
        const char *obstacle = rule->from_preset ? NULL : find_obstacle(policy, rule);
        if (obstacle)
            lint_warning(findings, rule->origin, "the rule for %s is unused: %s",
                         rule->pattern.text, obstacle);
    }
    for (size_t i = 0; i < policy->inbound_count; i++) {
        const struct port_rule *rule = &policy->inbound[i];
        if (all_are_denied(policy, rule->from, rule->from_count))
            lint_warning(findings, rule->origin,
                         "inbound port %u is unused: deny covers all of its clients. Remove it, "
                         "or narrow deny",
                         rule->port);
    }
}

/* Any name's answer may be a denied address, so only names can be out of every rule's reach. */
static void check_denial(const struct policy *policy, const struct pattern *denial,
                         const struct node *entry, struct findings *findings)
{
    AUTO_FREE char *place = node_place(entry);
    const char *wider = wider_denial(policy, denial);
    bool reached = denial->kind == PATTERN_CIDR;
    for (size_t i = 0; !wider && !reached && i < policy->rule_count; i++)
        reached = pattern_overlaps(&policy->rules[i]->pattern, denial);
    if (wider)
        lint_warning(findings, place, "denying %s is unused: %s already covers it. Remove it",
                     denial->text, wider);
    else if (!reached)
        lint_warning(findings, place,
                     "denying %s is unused: no rule of this file allows it. Check its spelling, "
                     "or remove it",
                     denial->text);
}

static void check_preset(const struct policy *policy, const struct node *entry,
                         struct findings *findings)
{
    const struct node *preset = node_get(entry, "preset");
    /* A mirror that serves two presets has one rule, to which the second has added. */
    if (!preset || entry->count != 2 || strchr(preset->text, '='))
        return;
    AUTO_FREE char *place = node_place(entry);
    for (size_t i = 0; i < policy->rule_count; i++)
        if (text_equal(policy->rules[i]->origin, place) && !find_obstacle(policy, policy->rules[i]))
            return;
    lint_warning(findings, place,
                 "the preset %s is unused: each of its hosts has another rule, or is denied. "
                 "Remove it",
                 preset->text);
}

void lint_dead_entries(const struct policy *policy, const struct node *root,
                       struct findings *findings)
{
    const struct node *allow = node_get(root, "allow"), *deny = node_get(root, "deny");
    for (size_t i = 0; allow && i < allow->count; i++)
        check_preset(policy, &allow->items[i], findings);
    for (size_t i = 0; deny && i < deny->count; i++)
        check_denial(policy, &policy->denied[i], &deny->items[i], findings);
}
