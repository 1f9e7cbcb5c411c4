/* Rules that name addresses. */
#include "netpolicy/lint/checks.h"

#include "base/buffer.h"
#include "netpolicy/scope.h"

static void check_metadata(const struct policy *policy, const struct rule *rule,
                           const struct cidr *range, struct findings *findings)
{
    AUTO_BUFFER struct buffer held = {0};
    size_t count;
    const struct scope_range *scopes = scope_ranges(&count);
    for (size_t i = 0; i < count; i++)
        if (scopes[i].scope == SCOPE_METADATA && cidr_covers(range, &scopes[i].cidr) &&
            !policy_denies_range(policy, &scopes[i].cidr))
            buffer_format(&held, "%s%s", held.length ? ", " : "",
                          cidr_format(&scopes[i].cidr).text);
    if (held.length)
        lint_error(findings, rule->origin,
                   "%s takes in cloud metadata, which no rule can open. Narrow the range, or "
                   "list under deny: %s",
                   cidr_format(range).text, buffer_text(&held));
}

void lint_ranges(const struct policy *policy, struct findings *findings)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        const struct cidr *range = &rule->pattern.cidr;
        for (size_t j = 0; j < rule->resolves_to_count; j++)
            check_metadata(policy, rule, &rule->resolves_to[j], findings);
        if (rule->pattern.kind != PATTERN_CIDR)
            continue;
        check_metadata(policy, rule, range, findings);
        if (!cidr_is_single(range) && !lint_is_accepted(&rule->accept))
            lint_warning(findings, rule->origin,
                         "%s allows every host in the range, and a name is tighter. Write host: "
                         "NAME with resolves_to: [\"%s\"], or add accept",
                         rule->pattern.text, rule->pattern.text);
    }
}
