/* Rules that reach one of the hosts in known_hosts.yaml. */
#include "netpolicy/lint/lint.h"

#include "base/embed.h"
#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

EMBEDDED(known_hosts_yaml);

static bool decides(const struct policy *policy, const struct rule *rule, struct target *target)
{
    if (!pattern_matches(&rule->pattern, target))
        return false;
    for (size_t i = 0; i < rule->port_count; i++) {
        target->port = rule->ports[i];
        struct decision decision = policy_decide(policy, target);
        if (decision.reason == REASON_ALLOWED &&
            text_equal(decision.rule->pattern.text, rule->pattern.text))
            return true;
    }
    return false;
}

/* A star in a sample name is a label that no exact rule or deny entry can have. */
static bool reaches(const struct policy *policy, const struct rule *rule, const char *known)
{
    const struct pattern *pattern = &rule->pattern;
    struct target sample = {0};
    if (pattern->kind == PATTERN_CIDR)
        return address_parse(&sample.address, known, strlen(known)) &&
               decides(policy, rule, &sample);
    bool inside = fnmatch(known, pattern->text, 0) == 0;
    if (!inside && pattern->kind == PATTERN_EXACT)
        return false;
    text_copy(sample.name.text, sizeof sample.name.text, inside ? pattern->text : known);
    return decides(policy, rule, &sample);
}

/* The first host of the group that the rule lets a workload reach, or NULL. */
static const char *find(const struct policy *policy, const struct rule *rule,
                        const struct node *known, const char *group)
{
    const struct node *hosts = node_get(known, group);
    for (size_t i = 0; i < hosts->count; i++)
        if (reaches(policy, rule, hosts->items[i].text))
            return rule->pattern.kind == PATTERN_EXACT ? rule->pattern.text : hosts->items[i].text;
    return NULL;
}

static const char *metadata_remedy(const struct rule *rule, const char *host)
{
    if (rule->pattern.kind == PATTERN_EXACT)
        return "Remove it";
    return strchr(host, '*') ? "Narrow it" : "Narrow it, or list that name under deny";
}

static void check_rule(const struct policy *policy, const struct rule *rule,
                       const struct node *known, struct findings *findings)
{
    const char *host = find(policy, rule, known, "metadata");
    if (host)
        lint_error(findings, rule->origin,
                   "this rule names %s, a cloud metadata service, which no rule can open. %s", host,
                   metadata_remedy(rule, host));
    if (rule->from_preset || lint_is_accepted(&rule->accept))
        return;
    if ((host = find(policy, rule, known, "resolver")))
        lint_warning(findings, rule->origin,
                     "%s answers DNS over HTTPS, and a lookup carries data to any zone's owner. "
                     "Leave it out: allowed names resolve without it",
                     host);
    if (!rule->paths.count && !rule->locked && (host = find(policy, rule, known, "receives")))
        lint_warning(findings, rule->origin,
                     "anyone can receive data at %s, even from a download. Leave it out, limit "
                     "the rule to your own paths, or add accept",
                     host);
    if (rule->access != ACCESS_READ && !rule->credential.header &&
        (host = find(policy, rule, known, "publishes")))
        lint_warning(findings, rule->origin,
                     "anyone can publish or store data at %s, with an account of their own. Use "
                     "access: read, give the rule your own credential, or add accept",
                     host);
}

void lint_known_hosts(const struct policy *policy, struct findings *findings)
{
    AUTO_NODE struct node known = {0};
    struct error error;
    REQUIRE(document_parse(&known, "known hosts", known_hosts_yaml, known_hosts_yaml_size, NULL,
                           &error));
    for (size_t i = 0; i < policy->rule_count; i++)
        check_rule(policy, policy->rules[i], &known, findings);
}
