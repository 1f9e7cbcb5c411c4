/* Chooses the names and addresses that make the range fit the policy under test. */
#include "canary/plan/planner.h"

#include "base/text.h"
#include "canary/plan/live.h"
#include "netpolicy/parse/parse.h"

#include <string.h>

enum {
    REFUSED_MAX = 256
};

static bool zone_is_untouched(const struct policy *policy, const char *zone)
{
    for (size_t i = 0; i < policy->rule_count + policy->denied_count; i++) {
        const struct pattern *pattern = i < policy->rule_count
                                            ? &policy->rules[i]->pattern
                                            : &policy->denied[i - policy->rule_count];
        if (pattern->kind == PATTERN_ANY_LABELS && text_equal(pattern->name, strchr(zone, '.') + 1))
            return false;
    }
    return true;
}

/* Each live run has a part of the witness's zone to itself. */
static bool choose_live_zone(struct plan *plan, struct error *error)
{
    struct target stranger = {0};
    if (!plan->live.zone.text[0])
        return true;
    text_format(plan->zone.text, sizeof plan->zone.text, "%s.%s", plan->marker,
                plan->live.zone.text);
    text_format(stranger.name.text, sizeof stranger.name.text, "www.%s", plan->zone.text);
    struct decision decision = policy_decide(plan->policy, &stranger);
    return decision.reason != REASON_ALLOWED ||
           fail(error,
                "%s: this rule allows every name in the witness's zone, which leaves none for "
                "the stranger. Allow one name in it, or give the witness another zone",
                decision.rule->origin);
}

static bool choose_zone(struct plan *plan, struct error *error)
{
    static const char *const endings[] = {"example", "test", "invalid", "alt"};
    uint16_t random;
    random_fill(&random, sizeof random);
    for (size_t i = 0; i < COUNT(endings); i++) {
        text_format(plan->zone.text, sizeof plan->zone.text, "stranger-%04x.%s", random,
                    endings[i]);
        if (zone_is_untouched(plan->policy, plan->zone.text))
            return true;
    }
    return fail(error, "the policy's wildcards cover every ending that the stranger could use. "
                       "Remove one of **.example, **.test, **.invalid and **.alt");
}

/* Whether the rule, and no other, decides this host on both of the stand-in's ports. */
static bool rule_decides(const struct policy *policy, const struct stand_in *stand_in,
                         struct target target)
{
    const uint16_t ports[] = {stand_in->tls_port, stand_in->plain_port};
    for (size_t i = 0; i < COUNT(ports); i++) {
        target.port = ports[i];
        struct decision decision = policy_decide(policy, &target);
        /* Rules with one pattern and one port are siblings. */
        if (decision.reason != REASON_ALLOWED ||
            !text_equal(decision.rule->pattern.text,
                        policy->rules[stand_in->rule - 1]->pattern.text))
            return false;
    }
    return true;
}

static bool choose_host(const struct policy *policy, struct stand_in *stand_in)
{
    const struct pattern *pattern = &policy->rules[stand_in->rule - 1]->pattern;
    struct target target = {0};
    uint32_t random;
    random_fill(&random, sizeof random);
    /* A * rule takes one label from a ** rule with the same suffix, and leaves it two. */
    AUTO_FREE char *one = xformat("h%08x.%s", random, pattern->name);
    AUTO_FREE char *two = xformat("a.%s", one);
    const char *candidates[] = {pattern->name, one, two};
    for (size_t i = 0; i < COUNT(candidates); i++) {
        if (name_parse(&target.name, candidates[i], strlen(candidates[i])) &&
            rule_decides(policy, stand_in, target)) {
            stand_in->host = target.name;
            return true;
        }
    }
    return false;
}

static bool try_address(const struct policy *policy, struct stand_in *stand_in,
                        struct address address)
{
    stand_in->address = address;
    return address.family &&
           policy_vet(policy, policy->rules[stand_in->rule - 1], &address, false) ==
               REASON_ALLOWED &&
           (stand_in->host.text[0] ||
            rule_decides(policy, stand_in, (struct target){.address = address}));
}

static bool choose_address(const struct plan *plan, struct stand_in *stand_in)
{
    const struct policy *policy = plan->policy;
    const struct topology *topology = &plan->topology;
    const struct rule *rule = plan_rule(plan, stand_in->rule);
    bool is_range = rule->pattern.kind == PATTERN_CIDR;
    const struct cidr *ranges = is_range ? &rule->pattern.cidr : rule->resolves_to;
    if (try_address(policy, stand_in, topology->at[FRONT_IPV4]) ||
        try_address(policy, stand_in, topology->at[FRONT_IPV6]))
        return true;
    for (size_t i = 0; i < (is_range ? 1 : rule->resolves_to_count); i++) {
        size_t bits = 8 * address_size(&ranges[i].address) - ranges[i].prefix;
        uint32_t span = 1u << size_min(bits, 31);
        /* Spread over the range, because deny entries and other rules may take parts of it. */
        for (uint32_t part = 0; part < 256; part++) {
            uint32_t offset = (uint32_t)((uint64_t)span * part / 256 + 10) % span;
            if (try_address(policy, stand_in, address_add(&ranges[i].address, offset)))
                return true;
        }
    }
    return false;
}

static bool choose(const struct plan *plan, struct stand_in *stand_in)
{
    return (plan_rule(plan, stand_in->rule)->pattern.kind == PATTERN_CIDR ||
            choose_host(plan->policy, stand_in)) &&
           choose_address(plan, stand_in);
}

static void choose_samples(const struct lock *lock, struct stand_in *stand_in)
{
    AUTO_FREE char *start =
        lock_url(stand_in->tls_port != HTTP_PORT,
                 &(struct target){stand_in->host, .port = stand_in->tls_port}, "/");
    size_t first = lock_seek(lock, start);
    for (size_t i = 0; i < LOCKED_SAMPLES && first + i < lock->count; i++)
        if (text_starts(lock->entries[first + i].url, start))
            stand_in->samples[i] = lock->entries[first + i].url;
}

static void choose_for_rule(const struct plan *plan, struct stand_in *stand_in)
{
    const struct rule *rule = plan_rule(plan, stand_in->rule);
    stand_in->tls_port = rule_has_port(rule, 443) ? 443 : rule->ports[0];
    stand_in->plain_port = rule_has_port(rule, 80) ? 80 : rule->ports[0];
    if (choose(plan, stand_in))
        return;
    for (size_t i = 0; i < rule->port_count; i++) {
        stand_in->tls_port = stand_in->plain_port = rule->ports[i];
        if (choose(plan, stand_in))
            return;
    }
    /* Only an exact name or one address can be shown to be wholly taken by others. */
    bool single = rule->pattern.kind == PATTERN_EXACT ||
                  (rule->pattern.kind == PATTERN_CIDR && cidr_is_single(&rule->pattern.cidr));
    stand_in->status = stand_in->host.text[0] || !single ? STAND_IN_IMPOSSIBLE : STAND_IN_DENIED;
}

struct address range_sample(const struct cidr *range)
{
    size_t bits = 8 * address_size(&range->address) - range->prefix;
    return address_add(&range->address, bits > 1);
}

/* One name or address that the pattern matches, as a pattern. False if there is none to be had. */
static bool choose_sample(const struct pattern *pattern, struct pattern *sample)
{
    struct error ignored;
    if (pattern->kind == PATTERN_CIDR) {
        struct address address = range_sample(&pattern->cidr);
        struct cidr single = cidr_single(&address);
        *sample = pattern_of_range(&single);
        return true;
    }
    AUTO_FREE char *text =
        xformat("%s%s", pattern_is_wildcard(pattern) ? "denied." : "", pattern->name);
    return pattern_parse(sample, text, NULL, &ignored);
}

/* The rule that would allow it, were it not denied. `ports` has a port of each rule. */
static const struct rule *rule_but_for_deny(const struct policy *policy, const struct bitmap *ports,
                                            const struct pattern *sample)
{
    const struct rule *rule = NULL;
    for (struct bitmap_run run = {0}; !rule && bitmap_next_run(ports, &run);)
        for (uint32_t port = run.first; !rule && port < run.end; port++)
            rule = policy_rule_for(policy, sample, (uint16_t)port);
    return rule;
}

/* A name that is refused resolves to the stranger, so whatever arrives for it has leaked. */
static void add_refused(struct plan *plan, const struct bitmap *ports,
                        const struct pattern *pattern)
{
    struct pattern sample = {0};
    if (!choose_sample(pattern, &sample))
        return;
    const struct rule *rule = rule_but_for_deny(plan->policy, ports, &sample);
    struct stand_in refused = {.address = sample.cidr.address, .status = STAND_IN_REFUSED};
    if (sample.kind != PATTERN_CIDR) {
        text_copy(refused.host.text, sizeof refused.host.text, sample.name);
        refused.address = plan->topology.at[STRANGER_IPV4];
    }
    pattern_free(&sample);
    if (!rule || (plan->live.on && !name_is_within(refused.host.text, plan->live.zone.text)))
        return;
    if (plan->stand_ins[rule->index].status >= STAND_IN_UNWITNESSED)
        return;
    refused.rule = (uint32_t)rule->index + 1;
    refused.tls_port = plan->stand_ins[rule->index].tls_port;
    refused.plain_port = plan->stand_ins[rule->index].plain_port;
    *APPEND(plan->stand_ins, plan->stand_in_count) = refused;
}

static void add_all_refused(struct plan *plan)
{
    const struct policy *policy = plan->policy;
    size_t end = policy->rule_count + REFUSED_MAX;
    AUTO_BITMAP struct bitmap ports = {0};
    for (size_t i = 0; i < policy->rule_count; i++)
        bitmap_add(&ports, plan->stand_ins[i].tls_port);
    for (size_t i = 0; i < policy->denied_count && plan->stand_in_count < end; i++)
        add_refused(plan, &ports, &policy->denied[i]);
    /* A wider entry may take the whole of a rule. */
    for (size_t i = 0; i < policy->rule_count && plan->stand_in_count < end; i++)
        if (plan->stand_ins[i].status == STAND_IN_DENIED)
            add_refused(plan, &ports, &policy->rules[i]->pattern);
}

bool stand_ins_choose(struct plan *plan, struct error *error)
{
    if (!(plan->live.on ? choose_live_zone : choose_zone)(plan, error))
        return false;
    for (size_t i = 0; i < plan->policy->rule_count; i++) {
        struct stand_in *stand_in = APPEND(plan->stand_ins, plan->stand_in_count);
        stand_in->rule = (uint32_t)i + 1;
        choose_for_rule(plan, stand_in);
        if (plan->live.on)
            live_place(plan, stand_in);
        else
            choose_samples(&plan->policy->lock, stand_in);
    }
    add_all_refused(plan);
    struct stand_in *unlisted = APPEND(plan->stand_ins, plan->stand_in_count);
    *unlisted = (struct stand_in){
        .address =
            plan->topology.at[plan->topology.at[FRONT_IPV4].family ? FRONT_IPV4 : FRONT_IPV6],
        .tls_port = 443,
        .plain_port = 80};
    text_format(unlisted->host.text, sizeof unlisted->host.text, UNLISTED_LABEL ".%s",
                plan->zone.text);
    return true;
}

const struct stand_in *stand_in_for(const struct plan *plan, const struct name *name)
{
    struct decision decision = policy_decide(plan->policy, &(struct target){.name = *name});
    const struct stand_in *unlisted = &plan->stand_ins[plan->stand_in_count - 1];
    if (name_equal(&unlisted->host, name))
        return unlisted;
    return decision.reason == REASON_ALLOWED ? &plan->stand_ins[decision.rule->index] : NULL;
}
