#include "netpolicy/lint/lint.h"

#include "base/text.h"
#include "netpolicy/lock/load.h"
#include "netpolicy/parse/parse.h"

#include <string.h>

bool lint_is_accepted(const struct acceptance *accept)
{
    char now[TEXT_TIME_SIZE];
    if (!accept->owner)
        return false;
    text_time_now(now);
    return strncmp(accept->until, now, strlen(accept->until)) >= 0;
}

static void check_expiry(const struct acceptance *accept, const char *origin,
                         struct findings *findings)
{
    if (accept->owner && accept->until[0] && !lint_is_accepted(accept))
        lint_warning(findings, origin,
                     "the acceptance by %s expired on %s. Have it renewed, or remove the entry",
                     accept->owner, accept->until);
}

void lint_rules(const struct policy *policy, struct findings *findings)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        for (size_t j = 0; j < policy->rules[i]->mistakes.count; j++)
            findings_add(findings, SEVERITY_ERROR, "%s", policy->rules[i]->mistakes.items[j]);
    lint_public_suffixes(policy, findings);
    lint_known_hosts(policy, findings);
    lint_ranges(policy, findings);
    lint_dead_rules(policy, findings);
    for (size_t i = 0; i < policy->rule_count; i++)
        check_expiry(&policy->rules[i]->accept, policy->rules[i]->origin, findings);
    for (size_t i = 0; i < policy->host_port_count; i++)
        check_expiry(&policy->host_ports[i].accept, policy->host_ports[i].origin, findings);
    for (size_t i = 0; i < policy->inbound_count; i++)
        check_expiry(&policy->inbound[i].accept, policy->inbound[i].origin, findings);
    for (size_t i = 0; i < policy->accepted_count; i++)
        check_expiry(&policy->accepted[i]->accept, policy->accepted[i]->origin, findings);
}

bool lint_text(struct policy *policy, const char *file, const void *text, size_t size,
               struct findings *findings)
{
    AUTO_NODE struct node root = {0};
    struct error error;
    size_t before = findings->errors;
    bool parsed = document_parse(&root, file, text, size, findings, &error);
    if (!parsed || !policy_read(policy, &root, &error))
        findings_add(findings, SEVERITY_ERROR, "%s", error.text);
    bool loads = findings->errors == before;
    /* A faulty entry may have left half a preset behind, which would only be reported twice. */
    if (loads && !(loads = policy_settle(policy, &error)))
        findings_add(findings, SEVERITY_ERROR, "%s", error.text);
    for (size_t i = 0; i < policy->idle_locks.count; i++) {
        AUTO_FREE char *place = xformat("%s:1:1", policy->idle_locks.items[i]);
        lint_warning(findings, place, "%s", LOCK_IS_IDLE);
    }
    lint_rules(policy, findings);
    if (parsed)
        lint_duplicates(&root, findings);
    if (loads)
        lint_dead_entries(policy, &root, findings);
    return loads;
}
