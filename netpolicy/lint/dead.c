/* Entries that can never decide anything, whatever the workload does. */
#include "netpolicy/lint/lint.h"

#include "base/text.h"
#include "netpolicy/path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* For finding whether `deny` and longer prefixes together take every address of a range. */
struct coverage {
    const struct policy *policy;
    struct pattern_map denied; /* its ranges, and each range whose two halves are here */
};

/* The other half of the range that is one bit shorter. */
static struct cidr sibling_of(struct cidr cidr)
{
    unsigned bit = cidr.prefix - 1u;
    cidr.address.bytes[bit / 8] ^= (uint8_t)(0x80 >> bit % 8);
    return cidr;
}

static bool is_listed(const struct coverage *coverage, struct cidr cidr)
{
    struct address_text text = pattern_spell(&cidr);
    return pattern_map_get(&coverage->denied,
                           &(struct pattern){.kind = PATTERN_CIDR, .text = text.text});
}

static void add_denied(struct coverage *coverage, struct cidr cidr)
{
    while (!is_listed(coverage, cidr)) {
        struct pattern pattern = pattern_of_range(&cidr);
        pattern_map_put(&coverage->denied, &pattern, pattern.text);
        if (cidr.prefix == 0 || !is_listed(coverage, sibling_of(cidr)))
            return;
        cidr.prefix--;
        cidr = cidr_network(&cidr);
    }
}

static void coverage_init(struct coverage *coverage, const struct policy *policy)
{
    *coverage = (struct coverage){.policy = policy};
    for (size_t i = 0; i < policy->denied_count; i++)
        if (policy->denied[i].kind == PATTERN_CIDR)
            add_denied(coverage, policy->denied[i].cidr);
}

static bool has_own_rule(const struct policy *policy, struct cidr cidr, uint16_t port)
{
    struct address_text text = pattern_spell(&cidr);
    return policy_rule_of(policy, &(struct pattern){.kind = PATTERN_CIDR, .text = text.text}, port);
}

/* It ends at the first address that is left, so it visits little but what is taken. */
static bool halves_are_taken(const struct coverage *coverage, struct cidr cidr, uint16_t port)
{
    if (cidr_is_single(&cidr))
        return false;
    cidr.prefix++;
    const struct cidr halves[] = {cidr, sibling_of(cidr)};
    for (size_t i = 0; i < COUNT(halves); i++) {
        if (is_listed(coverage, halves[i]) || has_own_rule(coverage->policy, halves[i], port))
            continue;
        if (!halves_are_taken(coverage, halves[i], port))
            return false;
    }
    return true;
}

/* Whether deny takes all of `cidr`, with the help of the longer prefixes on `port` if not 0. */
static bool coverage_takes(const struct coverage *coverage, const struct cidr *cidr, uint16_t port)
{
    void *denials[COVERING_MAX];
    struct pattern range = {.kind = PATTERN_CIDR, .cidr = *cidr};
    if (pattern_map_covering(&coverage->denied, &range, denials))
        return true;
    return port && halves_are_taken(coverage, *cidr, port);
}

static bool all_are_denied(const struct coverage *coverage, const struct cidr *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!coverage_takes(coverage, &ranges[i], 0))
            return false;
    return count > 0;
}

static bool denial_covers(const struct request_denial *denial, const struct rule *rule)
{
    for (size_t i = 0; denial->paths.count && i < rule->paths.count; i++)
        if (!path_covers(&denial->paths, rule->paths.items[i]))
            return false;
    if ((denial->paths.count && !rule->paths.count) ||
        (denial->methods.count && !rule->methods.count))
        return false;
    return !denial->port_count && pattern_covers(&denial->pattern, &rule->pattern) &&
           (!denial->methods.count || strings_contain_all(&denial->methods, &rule->methods));
}

static bool denies_each_request(const struct policy *policy, const struct rule *rule)
{
    for (size_t i = 0; i < policy->denied_request_count; i++)
        if (denial_covers(&policy->denied_requests[i], rule))
            return true;
    return false;
}

/* Why the rule lets nothing pass, or NULL. */
static const char *find_obstacle(const struct coverage *coverage, const struct rule *rule)
{
    const struct pattern *pattern = &rule->pattern;
    if (pattern->kind == PATTERN_CIDR) {
        for (size_t i = 0; i < rule->port_count; i++)
            if (!coverage_takes(coverage, &pattern->cidr, rule->ports[i]))
                return NULL;
        return "deny, or a longer prefix, takes each of its addresses. Remove one or the other";
    }
    if (policy_denies(coverage->policy, pattern))
        return "deny covers it, and always wins. Remove the rule, or narrow deny";
    if (all_are_denied(coverage, rule->resolves_to, rule->resolves_to_count))
        return "deny covers all of its resolves_to. Remove the rule, or narrow deny";
    if (denies_each_request(coverage->policy, rule))
        return "an entry of deny covers its paths and methods. Remove the rule, or narrow deny";
    if (rule_names_loopback(rule))
        return "that name is the sandbox's own loopback. For the host's, write host_port: PORT";
    return NULL;
}

void lint_dead_rules(const struct policy *policy, struct findings *findings)
{
    struct coverage coverage;
    coverage_init(&coverage, policy);
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        /* Denying one host of a preset is the way to narrow it. */
        const char *obstacle = rule->from_preset ? NULL : find_obstacle(&coverage, rule);
        if (obstacle)
            lint_warning(findings, rule->origin, "the rule for %s is unused: %s",
                         rule->pattern.text, obstacle);
    }
    for (size_t i = 0; i < policy->inbound_count; i++) {
        const struct port_rule *rule = &policy->inbound[i];
        if (all_are_denied(&coverage, rule->from, rule->from_count))
            lint_warning(findings, rule->origin,
                         "inbound port %u is unused: deny covers all of its clients. Remove it, "
                         "or narrow deny",
                         rule->port);
    }
    pattern_map_free(&coverage.denied, free);
}

/* What the rules make use of. */
struct uses {
    struct map denials; /* the texts of those that cover some rule */
    struct map presets; /* the origins of those that have a host left */
};

static void note_uses(struct uses *uses, const struct policy *policy, const struct rule *rule)
{
    void *texts[COVERING_MAX];
    size_t count = pattern_map_covering(&policy->denials, &rule->pattern, texts);
    for (size_t i = 0; i < count; i++)
        map_put(&uses->denials, texts[i], texts[i]);
    if (rule->from_preset && count == 0)
        map_put(&uses->presets, rule->origin, rule->origin);
}

/* Any name's answer may be a denied address, so only names can be out of every rule's reach. */
static void check_denial(const struct policy *policy, const struct uses *uses,
                         const struct pattern *denial, const struct node *entry,
                         struct findings *findings)
{
    AUTO_FREE char *place = node_place(entry);
    void *groups[COVERING_MAX], *texts[COVERING_MAX];
    /* The first denial that covers this one is itself. */
    const char *wider = pattern_map_covering(&policy->denials, denial, texts) > 1 ? texts[1] : NULL;
    bool reached = denial->kind == PATTERN_CIDR || map_get(&uses->denials, denial->text) ||
                   pattern_map_covering(&policy->groups, denial, groups);
    if (wider)
        lint_warning(findings, place, "denying %s is unused: %s already covers it. Remove it",
                     denial->text, wider);
    else if (!reached)
        lint_warning(findings, place,
                     "denying %s is unused: no rule of this file allows it. Check its spelling, "
                     "or remove it",
                     denial->text);
}

static void check_request_denial(const struct policy *policy, const struct request_denial *denial,
                                 struct findings *findings)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        if (pattern_overlaps(&policy->rules[i]->pattern, &denial->pattern))
            return;
    lint_warning(findings, denial->origin,
                 "denying requests to %s is unused: no rule of this file allows it. Check its "
                 "spelling, or remove it",
                 denial->pattern.text);
}

/* A mirror that serves two presets has one rule, to which the second has added. */
static bool has_mirror_left(const struct policy *policy, const char *preset)
{
    AUTO_FREE char *name = text_map(xstrdup(preset), tolower);
    for (size_t i = 0; i < policy->mirrors.count; i++) {
        AUTO_FREE char *url = xformat("%s/", strchr(policy->mirrors.items[i], '=') + 1);
        struct target host;
        if (!choice_has_name(policy->mirrors.items[i], name) || !lock_host_of(url, &host))
            continue;
        struct decision decision = policy_decide(policy, &host);
        if (decision.reason == REASON_ALLOWED && decision.rule->from_preset)
            return true;
    }
    return false;
}

static void check_preset(const struct policy *policy, const struct uses *uses,
                         const struct node *entry, struct findings *findings)
{
    const struct node *preset = node_get(entry, "preset");
    if (!preset || node_get(entry, "host") || strchr(preset->text, '='))
        return;
    AUTO_FREE char *place = node_place(entry);
    if (map_get(&uses->presets, place) || has_mirror_left(policy, preset->text))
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
    struct uses uses = {0};
    for (size_t i = 0; i < policy->rule_count; i++)
        note_uses(&uses, policy, policy->rules[i]);
    for (size_t i = 0; allow && i < allow->count; i++)
        check_preset(policy, &uses, &allow->items[i], findings);
    for (size_t i = 0, whole = 0; deny && i < deny->count; i++)
        if (!node_get(&deny->items[i], "paths") && !node_get(&deny->items[i], "methods"))
            check_denial(policy, &uses, &policy->denied[whole++], &deny->items[i], findings);
    for (size_t i = 0; i < policy->denied_request_count; i++)
        check_request_denial(policy, &policy->denied_requests[i], findings);
    map_free(&uses.denials, NULL);
    map_free(&uses.presets, NULL);
}
