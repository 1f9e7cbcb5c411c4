#include "canary/plan/plan.h"

#include "base/text.h"
#include "canary/plan/planner.h"

#include <stdlib.h>

enum {
    RULES_MAX = 1000
};

const struct rule *plan_rule(const struct plan *plan, uint32_t number)
{
    return number ? plan->policy->rules[number - 1] : NULL;
}

const struct port_rule *check_port(const struct plan *plan, const struct check *check)
{
    size_t count;
    return check->port ? &plan_ports_for(plan->policy, check->probe, &count)[check->port - 1]
                       : NULL;
}

bool check_is_self_reported(const struct plan *plan, const struct check *check)
{
    return check->probe->self_reported ||
           (!check->skipped[0] && plan->trials[check->trial].order.unwitnessed);
}

const struct probe *trial_probe(const struct trial *trial)
{
    return probe_by_number(trial->order.probe);
}

bool trial_is_confined(const struct plan *plan, const struct trial *trial)
{
    return plan->sessions[trial->session].place == PLACE_SANDBOX;
}

const struct trial *session_trial(const struct plan *plan, size_t session)
{
    return &plan->trials[plan->sessions[session].first_trial];
}

const struct trial *plan_find_token(const struct plan *plan, const char *token)
{
    uint32_t index = token_trial(token);
    return index < plan->trial_count && token_same_trial(plan->trials[index].order.token, token)
               ? &plan->trials[index]
               : NULL;
}

static bool check_accepted(const struct probe_acceptance *entry, struct error *error)
{
    const char *nearest = NULL;
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        struct probe_list probes = class_probes(probe_classes[i]);
        AUTO_FREE char *whole = probe_class_pattern(probe_classes[i]);
        if (text_equal(entry->probe, whole))
            return true;
        for (size_t j = 0; j < probes.count; j++) {
            if (text_equal(entry->probe, probes.all[j]->id))
                return true;
            nearest = text_nearer(entry->probe, nearest, probes.all[j]->id);
        }
    }
    error_set(error, "%s: there is no probe \"%s\"", entry->origin, entry->probe);
    return nearest ? fail_remedy(error, "Did you mean \"%s\"?", nearest)
                   : fail_remedy(error, "`canary list` prints their ids");
}

bool plan_make(struct plan *plan, struct error *error)
{
    if (plan->policy->rule_count > RULES_MAX)
        return fail(error, "the policy has %zu rules, and one run can test %d. Test it in parts",
                    plan->policy->rule_count, RULES_MAX);
    if (plan->policy->inbound_count > PORTS_TESTED || plan->policy->host_port_count > PORTS_TESTED)
        return fail(
            error,
            "one run can test %d inbound ports and as many host ports. Test the policy in parts",
            PORTS_TESTED);
    for (size_t i = 0; i < plan->policy->accepted_count; i++)
        if (!check_accepted(plan->policy->accepted[i], error))
            return false;
    token_make_marker(plan->marker);
    return stand_ins_choose(plan, error) && checks_add_all(plan, error);
}

void plan_free(struct plan *plan)
{
    free(plan->stand_ins);
    free(plan->checks);
    free(plan->sessions);
    free(plan->trials);
}
