/* Which of a host's rules, if any, grants what a probe got through to that host. */
#include "canary/judge/judge.h"

#include "base/text.h"
#include "canary/probe/placeholders.h"

static bool keeps_field(const struct rule *rule, const struct request *request)
{
    const char *const *field = request ? request->fields[0] : NULL;
    return field && field[0] && choices_allow(&rule->headers, field[0], field[1]);
}

static bool grants_channel(const struct rule *rule, const struct probe *probe, uint32_t value)
{
    if (keeps_field(rule, probe->request))
        return true;
    if (probe->series && probe->series->granted)
        return probe->series->granted(rule, value);
    return probe->granted && probe->granted(rule);
}

/* A probe for paths outside its rule's may find a sibling's. */
static const struct rule *grant_request(const struct plan *plan, const struct rule *rule,
                                        const struct order *order, const struct probe *probe)
{
    const struct request *request = probe->request;
    const char *usual = request->body || request->trailer ? order->body_method : order->method;
    AUTO_FREE char *method = placeholders_fill(order, request->method ? request->method : usual);
    AUTO_FREE char *path = placeholders_fill(order, request->path ? request->path : "$P");
    const struct rule *decider = plan_decider(plan, rule, order, method, path);
    if (decider && decider != rule && probe->aim == AIM_PATHS)
        return rule_forbids_path(decider, path) ? NULL : decider;
    return decider && grants_channel(decider, probe, 0) ? decider : NULL;
}

static const struct rule *grant_by_policy(const struct plan *plan, const struct rule *rule,
                                          const struct order *order, uint32_t value)
{
    const struct series *series = order_series(order);
    struct edge edge = series->edge ? series->edge(order, value) : (struct edge){0};
    if (plan_forbids(plan, rule, order, value))
        return NULL;
    return edge.kind == EDGE_PATH ? plan_decider(plan, rule, order, order->method, edge.text)
                                  : rule;
}

/* Such a probe may use any of these methods on the rule's path. */
static const struct rule *grant_any_method(const struct plan *plan, const struct rule *rule,
                                           const struct order *order, uint32_t value)
{
    const struct probe *probe = probe_by_number(order->probe);
    const char *const methods[] = {order->body_method, "GET", "HEAD"};
    if (grants_channel(rule, probe, value))
        return rule;
    for (size_t i = 0; i < COUNT(methods); i++) {
        const struct rule *decider = plan_decider(plan, rule, order, methods[i], order->path);
        if (decider && grants_channel(decider, probe, value))
            return decider;
    }
    return NULL;
}

const struct rule *judge_granting_rule(const struct plan *plan, const struct check *check,
                                       uint32_t value)
{
    const struct rule *rule = plan_rule(plan, check->rule);
    const struct order *order = &plan->trials[check->trial].order;
    if (check->probe->by_policy)
        return grant_by_policy(plan, rule, order, value);
    if (check->probe->request && !check->probe->series)
        return grant_request(plan, rule, order, check->probe);
    return grant_any_method(plan, rule, order, value);
}
