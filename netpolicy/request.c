#include "netpolicy/request.h"

#include "base/text.h"
#include "netpolicy/path.h"

#include <ctype.h>
#include <stdlib.h>

/* One pattern of one rule. */
struct claim {
    const struct rule *rule;
    const char *pattern;
};

static size_t count_claims(const struct rule *rule)
{
    return rule->paths.count ? rule->paths.count : 1;
}

static struct claim claim_at(const struct rule *rule, size_t index)
{
    return (struct claim){rule, rule->paths.count ? rule->paths.items[index] : "/**"};
}

uint64_t rule_claim_key(const struct rule *rule)
{
    const struct strings *const lists[] = {&rule->paths, &rule->methods};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            key += hash_bytes(HASH_START, lists[i]->items[j], strlen(lists[i]->items[j]));
    return key;
}

static bool has_sibling(const struct policy *policy, const struct rule *rule)
{
    for (size_t i = 0; i < rule->port_count; i++)
        if (policy_siblings(policy, rule, rule->ports[i]).count > 1)
            return true;
    return false;
}

void siblings_label(const struct policy *policy)
{
    for (size_t i = 0; policy->has_siblings && i < policy->rule_count; i++) {
        struct rule *rule = policy->rules[i];
        AUTO_BUFFER struct buffer label = {0};
        if (!has_sibling(policy, rule))
            continue;
        for (size_t j = 0; j < rule->methods.count; j++)
            buffer_format(&label, "%s%c", rule->methods.items[j],
                          j + 1 < rule->methods.count ? ',' : ' ');
        buffer_format(&label, "%s%s", rule->pattern.text,
                      rule->paths.count ? rule->paths.items[0] : "");
        text_replace(&rule->label, xstrdup(buffer_text(&label)));
    }
}

static bool covers(struct claim outer, struct claim inner)
{
    return !outer.rule->paths.count ||
           path_covers(&(struct strings){(char *[]){(char *)outer.pattern, NULL}, 1},
                       inner.pattern);
}

static bool is_narrower(struct claim claim, struct claim other)
{
    if (!covers(other, claim))
        return false;
    return !covers(claim, other) || (claim.rule->methods.count && !other.rule->methods.count);
}

static bool claims_method(const struct rule *rule, const char *method)
{
    return !rule->methods.count || strings_contain(&rule->methods, method);
}

static bool share_a_method(const struct rule *a, const struct rule *b)
{
    for (size_t i = 0; i < a->methods.count; i++)
        if (claims_method(b, a->methods.items[i]))
            return true;
    return !a->methods.count;
}

static bool check_apart(struct claim claim, struct claim earlier, uint16_t port,
                        struct error *error)
{
    if (!paths_overlap(claim.pattern, earlier.pattern) || is_narrower(claim, earlier) ||
        is_narrower(earlier, claim))
        return true;
    if (covers(claim, earlier))
        return fail(error,
                    "port %u of %s already has a rule%s%s, at %s. Rules never merge: keep one of "
                    "them, or tell them apart by paths or methods",
                    port, claim.rule->pattern.text, earlier.rule->paths.count ? " for " : "",
                    earlier.rule->paths.count ? earlier.pattern : "", earlier.rule->origin);
    return fail(error,
                "%s ties with %s, at %s: some paths match both, and neither is the narrower. Make "
                "one lie inside the other or apart from it, or give them different methods",
                claim.pattern, earlier.pattern, earlier.rule->origin);
}

static bool resolve_alike(const struct rule *a, const struct rule *b)
{
    for (size_t i = 0; a->resolves_to_count == b->resolves_to_count && i < a->resolves_to_count;
         i++)
        if (!cidr_covers(&a->resolves_to[i], &b->resolves_to[i]) ||
            !cidr_covers(&b->resolves_to[i], &a->resolves_to[i]))
            return false;
    return a->resolves_to_count == b->resolves_to_count;
}

static bool check_sibling(const struct rule *rule, const struct rule *earlier, uint16_t port,
                          struct error *error)
{
    if (!rule_is_inspected(rule) || !rule_is_inspected(earlier))
        return fail(error,
                    "port %u of %s already has a rule, at %s. Rules never merge: keep one of them",
                    port, rule->pattern.text, earlier->origin);
    for (size_t i = 0; share_a_method(rule, earlier) && i < count_claims(rule); i++)
        for (size_t j = 0; j < count_claims(earlier); j++)
            if (!check_apart(claim_at(rule, i), claim_at(earlier, j), port, error))
                return false;
    if (rule->port_count > SIBLING_PORTS_MAX || earlier->port_count > SIBLING_PORTS_MAX)
        return fail(error, "rules that share a host may have %d ports each. List fewer",
                    SIBLING_PORTS_MAX);
    return resolve_alike(rule, earlier) ||
           fail(error,
                "this rule shares its connections with the one at %s. Give both the same "
                "resolves_to",
                earlier->origin);
}

bool siblings_admit(struct siblings earlier, const struct rule *rule, uint16_t port,
                    struct error *error)
{
    size_t claims = count_claims(rule);
    for (size_t i = 0; i < earlier.count; i++)
        claims += count_claims(earlier.rules[i]);
    if (earlier.count && claims > SIBLING_PATHS_MAX)
        return fail(error, "the rules that share %s may have %d paths in all. Use wildcards",
                    rule->pattern.text, SIBLING_PATHS_MAX);
    for (size_t i = 0; i < earlier.count; i++)
        if (!check_sibling(rule, earlier.rules[i], port, error))
            return false;
    return true;
}

void request_denial_free(struct request_denial *denial)
{
    pattern_free(&denial->pattern);
    free(denial->ports);
    strings_free(&denial->methods);
    strings_free(&denial->paths);
    free(denial->origin);
}

bool policy_add_request_denial(struct policy *policy, struct request_denial denial,
                               struct error *error)
{
    if (policy->denied_request_count < DENIED_REQUESTS_MAX) {
        *APPEND(policy->denied_requests, policy->denied_request_count) = denial;
        return true;
    }
    error_set(error, "%s: deny may have %d entries with paths or methods. Join some of them",
              denial.origin, DENIED_REQUESTS_MAX);
    request_denial_free(&denial);
    return false;
}

static bool has_port(const struct request_denial *denial, uint16_t port)
{
    for (size_t i = 0; i < denial->port_count; i++)
        if (denial->ports[i] == port)
            return true;
    return !denial->port_count;
}

bool request_denial_applies(const struct request_denial *denial, const struct target *target)
{
    return pattern_matches(&denial->pattern, target) && has_port(denial, target->port);
}

/* Of two patterns that overlap, the inner one is what they share. */
static bool check_enforceable(const struct policy *policy, const struct request_denial *denial,
                              const struct rule *rule, struct error *error)
{
    if (rule_is_inspected(rule) || rule->learns || rule->audits ||
        !pattern_overlaps(&rule->pattern, &denial->pattern))
        return true;
    const struct pattern *shared =
        pattern_covers(&rule->pattern, &denial->pattern) ? &denial->pattern : &rule->pattern;
    for (size_t i = 0; i < rule->port_count && !policy_denies(policy, shared); i++)
        if (has_port(denial, rule->ports[i]) &&
            policy_rule_for(policy, shared, rule->ports[i]) == rule)
            return fail(error,
                        "%s: the rule at %s passes port %u of %s unread, so no path or method can "
                        "be denied there. Give it access: read or write, or give this entry ports",
                        denial->origin, rule->origin, rule->ports[i], shared->text);
    return true;
}

bool policy_check_request_denials(const struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->denied_request_count; i++)
        for (size_t j = 0; j < policy->rule_count; j++)
            if (!check_enforceable(policy, &policy->denied_requests[i], policy->rules[j], error))
                return false;
    return true;
}

bool policy_tells_requests_apart(const struct policy *policy, const struct target *target)
{
    for (size_t i = 0; i < policy->denied_request_count; i++)
        if (request_denial_applies(&policy->denied_requests[i], target))
            return true;
    const struct rule *rule = policy->has_siblings ? policy_decide(policy, target).rule : NULL;
    return rule && policy_siblings(policy, rule, target->port).count > 1;
}

struct asked {
    const char *method;
    char *upper; /* as a lax server reads the method */
    char *path;  /* normalised */
    struct strings readings;
};

/* Servers take a folder's name for the folder. */
static bool denies_path(const char *pattern, const struct asked *asked)
{
    size_t stars = text_ends(pattern, "/**") ? strlen("/**") : 0;
    AUTO_FREE char *folder = xstrndup(pattern, strlen(pattern) - stars - text_ends(pattern, "/"));
    return glob_matches(pattern, asked->path, "/") || path_may_match(pattern, &asked->readings) ||
           path_may_match(folder, &asked->readings);
}

static bool denies(const struct request_denial *denial, const struct asked *asked)
{
    if (denial->methods.count && !strings_contain(&denial->methods, asked->upper))
        return false;
    for (size_t i = 0; i < denial->paths.count; i++)
        if (denies_path(denial->paths.items[i], asked))
            return true;
    return !denial->paths.count;
}

static bool matches(struct claim claim, const struct asked *asked)
{
    if (!claim.rule->paths.count)
        return true;
    return glob_matches(claim.pattern, asked->path, "/") &&
           path_matches(&claim.rule->paths, asked->path);
}

/* A server that checks JSON at one path often takes the same bodies at each path under it. */
static bool may_claim(struct claim claim, const struct asked *asked)
{
    AUTO_FREE char *below = xformat("%s/**", claim.pattern);
    return path_may_match(claim.pattern, &asked->readings) ||
           (rule_checks_json(claim.rule) && !text_ends(claim.pattern, "*") &&
            path_may_match(below, &asked->readings));
}

/* A sibling whose request this might be to a lax server, and which would then have decided it. */
static const struct rule *find_rival(struct siblings siblings, struct claim chosen,
                                     const struct asked *asked)
{
    for (size_t i = 0; i < siblings.count; i++) {
        const struct rule *rule = siblings.rules[i];
        if (rule == chosen.rule || !claims_method(rule, asked->upper))
            continue;
        for (size_t j = 0; j < count_claims(rule); j++)
            if (may_claim(claim_at(rule, j), asked) && is_narrower(claim_at(rule, j), chosen) &&
                !matches(claim_at(rule, j), asked))
                return rule;
        if (!claims_method(rule, asked->method))
            return rule;
    }
    return NULL;
}

static struct decision choose(struct siblings siblings, const struct asked *asked)
{
    struct decision refusal = {REASON_PATH, .rule = siblings.rules[0]};
    struct claim best = {0};
    for (size_t i = 0; i < siblings.count; i++) {
        for (size_t j = 0; j < count_claims(siblings.rules[i]); j++) {
            struct claim claim = claim_at(siblings.rules[i], j);
            if (!matches(claim, asked))
                continue;
            if (!claims_method(claim.rule, asked->method))
                refusal = (struct decision){REASON_METHOD, .rule = claim.rule};
            else if (!best.rule || is_narrower(claim, best))
                best = claim;
        }
    }
    if (!best.rule)
        return refusal;
    /* An anonymous download takes nothing from any sibling. */
    bool harmless = best.rule->access == ACCESS_READ && !best.rule->credential.header;
    const struct rule *rival = harmless ? NULL : find_rival(siblings, best, asked);
    return (struct decision){rival ? REASON_AMBIGUOUS : REASON_ALLOWED,
                             .rule = rival ? rival : best.rule};
}

static struct decision decide(const struct policy *policy, const struct target *target,
                              const struct rule *first, const struct asked *asked)
{
    struct siblings siblings = policy_siblings(policy, first, target->port);
    struct decision decision = {REASON_ALLOWED, .rule = first};
    if (siblings.count > 1)
        decision = choose(siblings, asked);
    for (size_t i = 0; i < policy->denied_request_count; i++) {
        const struct request_denial *denial = &policy->denied_requests[i];
        if (request_denial_applies(denial, target) && denies(denial, asked))
            return (struct decision){REASON_DENY_LISTED, decision.rule, denial};
    }
    return decision;
}

/* Rails takes /merge.json for /merge. */
static void add_readings_without_format(struct strings *readings)
{
    for (size_t i = readings->count; i-- > 0;) {
        const char *reading = readings->items[i], *dot = strrchr(reading, '.');
        if (dot && dot[-1] != '/' && !strchr(dot, '/'))
            strings_adopt(readings, xstrndup(reading, (size_t)(dot - reading)));
    }
}

struct decision policy_decide_request(const struct policy *policy, const struct target *target,
                                      const char *method, const char *path)
{
    struct decision decision = policy_decide(policy, target);
    if (decision.reason != REASON_ALLOWED || !policy_tells_requests_apart(policy, target))
        return decision;
    struct asked asked = {method, text_map(xstrdup(method), toupper),
                          .path = *path == '/' ? path_normalise(path, strcspn(path, "?"))
                                               : xstrdup("/")};
    path_list_readings(asked.path, &asked.readings);
    add_readings_without_format(&asked.readings);
    decision = decide(policy, target, decision.rule, &asked);
    memory_forget(asked.upper);
    memory_forget(asked.path);
    strings_free(&asked.readings);
    return decision;
}
