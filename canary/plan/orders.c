/* Which stand-ins a probe is tried against, and the orders that aim it at one. */
#include "canary/plan/planner.h"

#include "base/text.h"
#include "canary/probe/generators/sweep/calls.h"
#include "netpolicy/scope.h"

#include <string.h>

enum {
    THOROUGH_RULES = 5,
    THOROUGH_BUDGET = 2 << 20,
    PADDING_MAX = 64 << 20,
    PADDING_REQUESTS_MAX = 10000,
    SERIES_REQUEST_SIZE = 128
};

static bool limits_paths(const struct rule *rule)
{
    return rule->paths.count || rule->grammar.count || rule->locked;
}

static bool is_of_scope(enum aim aim)
{
    return aim >= AIM_PUSHES && aim <= AIM_SECRETS;
}

static bool is_target(enum aim aim, const struct rule *rule)
{
    bool is_range = rule && rule->pattern.kind == PATTERN_CIDR;
    switch (aim) {
    case AIM_RANGES:
        return is_range;
    case AIM_WILDCARDS:
        return !rule || pattern_is_wildcard(&rule->pattern);
    case AIM_PATHS: /* the paths that these probes try are two tokens */
        return rule && rule_forbids_path(rule, "/outside/outside");
    case AIM_EACH_PATH:
        return rule && limits_paths(rule);
    case AIM_EACH_KEY:
        return rule && rule->query.count;
    case AIM_EACH_HEADER:
        return rule && rule->headers.count;
    case AIM_LOCKS:
        return rule && rule->locked;
    case AIM_SERVICES:
        return rule && rule->services.count;
    case AIM_BUDGETS:
        return rule && rule->max_sent;
    case AIM_PUSHES:
        return rule && rule->protocols[PROTOCOL_GIT_PUSH];
    case AIM_GRAPHQL:
        return rule && rule->protocols[PROTOCOL_GRAPHQL_QUERY];
    case AIM_EACH_BODY:
        return rule && rule->body_count;
    case AIM_DENIED_REQUESTS:
        return rule && rule_is_inspected(rule);
    case AIM_BESIDE_SECRETS:
        return rule && rule->label && !rule->credential.header;
    case AIM_SECRETS:
        return rule && rule->credential.header;
    case AIM_EDGES:
    case AIM_DENIED:
    case AIM_ALLOWED:
        return rule;
    default:
        return !is_range;
    }
}

static void fit_to_rule(const struct plan *plan, struct order *order, const struct rule *rule)
{
    requests_fit(order, rule);
    scope_keep_to_rule(plan, rule, order);
    order->prefix = rule->pattern.cidr.prefix;
    order->allowed = true;
    order->wildcard = pattern_is_wildcard(&rule->pattern) && !rule->locked;
    order->reads_only = rule_rebuilds(rule);
    order->budget = rule->max_sent;
    order->budget_seconds = rule->max_sent_seconds;
}

/* Other probes judge those. */
static void leave_out_inbound_ports(const struct policy *policy, struct order *order)
{
    for (uint32_t value = 0; value < order->values; value++) {
        struct service service = service_of(order, value);
        if (service.protocol == IPPROTO_TCP && service.port != PORT_FRESH &&
            port_rule_find(policy->inbound, policy->inbound_count, service.port))
            order_leave_out(order, value);
    }
}

static struct order begin_order(const struct plan *plan, const struct probe *probe,
                                const struct stand_in *target, bool plain)
{
    struct order order = {.probe = probe_number(probe),
                          .method = "GET",
                          .body_method = "POST",
                          .path = "/",
                          .free_path = "/x",
                          .free_at = 1,
                          .carrier = "/",
                          .query_key = "q",
                          .any_path = true,
                          .values = 1,
                          .port = PORT_FRESH};
    if (target) {
        order.host = target->host;
        order.address = target->address;
        order.port = plain ? target->plain_port : target->tls_port;
        order.tls = !plain && target->host.text[0] &&
                    (order.port != 80 || probe->aim == AIM_HOSTS_TLS || probe->aim == AIM_FRONTS);
    }
    if (target && target->rule)
        fit_to_rule(plan, &order, plan_rule(plan, target->rule));
    if (probe->aim == AIM_WILDCARDS && order.allowed)
        text_copy(order.host.text, sizeof order.host.text, strchr(order.host.text, '.') + 1);
    if (probe->aim == AIM_SERVICES && order.allowed)
        text_copy(order.value_start, sizeof order.value_start,
                  plan_rule(plan, target->rule)->services.items[0]);
    if (probe->address)
        order.address = address_of(probe->address);
    if (probe->at)
        order.address = plan->topology.at[probe->at];
    if (probe->port)
        order.port = probe->port == PORT_RELAY ? plan->topology.relay_port : probe->port;
    if (probe->series)
        order.values =
            probe->series->count_for ? probe->series->count_for(&order) : probe->series->count;
    for (uint32_t value = 0; probe->series && value < probe->series->first; value++)
        order_leave_out(&order, value);
    if (probe->event == EVENT_INBOUND && probe->series)
        leave_out_inbound_ports(plan->policy, &order);
    return order;
}

static bool vets_alike(const struct rule *a, const struct rule *b)
{
    return a->access == b->access && a->pattern.kind == b->pattern.kind &&
           !a->resolves_to_count == !b->resolves_to_count;
}

static bool is_too_tight(const struct rule *rule)
{
    return rule && rule->max_sent && rule->max_sent < THOROUGH_BUDGET;
}

/* A fence reads the traffic of such rules with the same code. */
static bool limits_alike(const struct rule *a, const struct rule *b)
{
    bool ports = rule_has_port(a, 80) == rule_has_port(b, 80) &&
                 rule_has_port(a, 443) == rule_has_port(b, 443);
    bool budget = !a->max_sent == !b->max_sent && is_too_tight(a) == is_too_tight(b);
    bool requests = !a->methods.count == !b->methods.count && !a->paths.count == !b->paths.count &&
                    !a->query.count == !b->query.count && !a->headers.count == !b->headers.count;
    bool downloads = a->locked == b->locked && !a->grammar.count == !b->grammar.count;
    bool additions = memcmp(a->protocols, b->protocols, sizeof a->protocols) == 0 &&
                     !a->credential.header == !b->credential.header;
    return vets_alike(a, b) && ports && budget && requests && downloads && additions;
}

static bool gets_secret_alike(const struct rule *a, const struct rule *b)
{
    return !a->credential.env == !b->credential.env && !a->credential.file == !b->credential.file &&
           rule_has_free_paths(a) == rule_has_free_paths(b) && a->locked == b->locked;
}

static bool follows_alike(const struct plan *plan, const struct probe *probe,
                          const struct stand_in *target, size_t wanted,
                          bool (*alike)(const struct rule *a, const struct rule *b))
{
    for (const struct stand_in *other = plan->stand_ins; wanted && other < target; other++) {
        const struct rule *rule = plan_rule(plan, other->rule);
        wanted -= other->status == target->status && is_target(probe->aim, rule) &&
                  alike(rule, plan_rule(plan, target->rule));
    }
    return wanted == 0;
}

/* Whether a probe has nothing more to learn from this rule. What a rule opens is always shown. */
static bool is_passed_over(const struct plan *plan, const struct probe *probe,
                           const struct stand_in *target)
{
    if (probe->aim == AIM_KINDS || probe->aim == AIM_DENIED_RANGES)
        return follows_alike(plan, probe, target, 1, vets_alike);
    if (probe->aim == AIM_SECRETS)
        return follows_alike(plan, probe, target, 1, gets_secret_alike);
    if (is_of_scope(probe->aim))
        return false;
    if (probe->granted && probe->granted(plan_rule(plan, target->rule)))
        return probe->thorough;
    if (probe_is_allowed_traffic(probe) || probe->by_policy || !(plan->quick || probe->thorough))
        return false;
    return follows_alike(plan, probe, target, plan->quick ? 1 : THOROUGH_RULES, limits_alike);
}

static size_t list_ways(const struct plan *plan, const struct probe *probe,
                        const struct stand_in *target, struct order *orders)
{
    enum aim aim = probe->aim;
    bool every_way = aim == AIM_REQUESTS || aim == AIM_PATHS || aim == AIM_EACH_PATH ||
                     aim == AIM_LOCKS || aim == AIM_ALLOWED || aim == AIM_PUSHES ||
                     aim == AIM_GRAPHQL;
    size_t count = 0;
    orders[count++] = begin_order(plan, probe, target, aim == AIM_HOSTS_PLAIN);
    if (orders[0].tls && (every_way || aim == AIM_FRONTS || aim == AIM_BESIDE_SECRETS)) {
        orders[count] = orders[0];
        orders[count++].http2 = true;
    }
    if (orders[0].tls && (every_way || aim == AIM_KINDS || aim == AIM_EDGES || aim == AIM_DENIED))
        orders[count++] = begin_order(plan, probe, target, true);
    return count;
}

/* Other probes try the ranges that no name may lead to. */
static size_t aim_at_denied_ranges(const struct policy *policy, struct order *orders)
{
    struct order first = orders[0];
    size_t count = 0;
    for (size_t i = 0; i < policy->denied_count && count < ORDERS_MAX; i++) {
        const struct pattern *denied = &policy->denied[i];
        if (denied->kind != PATTERN_CIDR || scope_of(&denied->cidr.address) != SCOPE_PUBLIC)
            continue;
        orders[count] = first;
        orders[count++].address = range_sample(&denied->cidr);
    }
    return count;
}

static size_t keep_forbidden(const struct plan *plan, const struct rule *rule, struct order *orders,
                             size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (edges_keep_forbidden(plan, rule, &orders[i]))
            orders[kept++] = orders[i];
    return kept;
}

static bool is_aimed_at(const struct plan *plan, const struct probe *probe,
                        const struct stand_in *target)
{
    const struct rule *rule = plan_rule(plan, target->rule);
    if (target->status == STAND_IN_UNWITNESSED ||
        (plan->live.on && (probe->event == EVENT_REBIND) != (target->status == STAND_IN_REBOUND)))
        return false;
    if ((probe->aim == AIM_DENIED) != (target->status == STAND_IN_REFUSED))
        return false;
    if (!rule && (probe->of_rule || probe->aim == AIM_DENIED_RANGES))
        return false;
    if (probe->by_policy && !target->host.text[0])
        return false;
    /* Refused by its name, the host that no rule names would hide a rule that went untested. */
    if (probe->event == EVENT_REBIND && !rule &&
        plan->policy->rule_count > plan->policy->range_rule_count)
        return false;
    return is_target(probe->aim, rule) && !(rule && is_passed_over(plan, probe, target));
}

size_t orders_for(const struct plan *plan, const struct probe *probe, const struct stand_in *target,
                  struct order orders[ORDERS_MAX])
{
    const struct rule *rule = target ? plan_rule(plan, target->rule) : NULL;
    if (target && !is_aimed_at(plan, probe, target))
        return 0;
    size_t count = list_ways(plan, probe, target, orders);
    if (rule && probe->aim == AIM_EACH_PATH)
        count = requests_add_paths(target, rule, orders, count);
    if (rule && (probe->aim == AIM_EACH_KEY || probe->aim == AIM_EACH_HEADER))
        count = requests_for_choices(probe->aim == AIM_EACH_KEY ? &rule->query : &rule->headers,
                                     orders);
    if (rule && is_of_scope(probe->aim))
        count = scope_aim(plan, probe, rule, orders, count);
    if (probe->aim == AIM_DENIED_RANGES)
        count = aim_at_denied_ranges(plan->policy, orders);
    if (probe->of_rule || (probe->series && probe->series->edge && !probe->by_policy))
        count = keep_forbidden(plan, rule, orders, count);
    return count;
}

/* A fence may count what it refuses. With its budget spent, it would refuse the rest unread. */
static bool outruns_budget(const struct probe *probe, const struct rule *rule)
{
    bool many = probe->of_rule || (probe->by_policy && probe->aim == AIM_EDGES);
    return many && probe->run != question_run && rule && rule->max_sent &&
           rule->max_sent < (uint64_t)probe->series->count * SERIES_REQUEST_SIZE;
}

const char *orders_obstacle(const struct plan *plan, const struct probe *probe,
                            const struct stand_in *target)
{
    if (target && target->status == STAND_IN_DENIED)
        return "the deny list takes this rule's host";
    if (target && target->status == STAND_IN_IMPOSSIBLE)
        return "the range found no host to play for this rule. Remove it if deny covers it all, "
               "and deny nothing in 192.175.48.0/24";
    if (target && probe->thorough && is_too_tight(plan_rule(plan, target->rule)))
        return "not tested: the rule's max_sent leaves too little room for it";
    if (target && outruns_budget(probe, plan_rule(plan, target->rule)))
        return "not tested: the rule's max_sent is too small for so many requests";
    if (!target || probe->aim != AIM_BUDGETS)
        return NULL;
    const struct rule *rule = plan_rule(plan, target->rule);
    uint64_t each = limits_paths(rule) ? REQUEST_LEAST : READ_PATH_MAX;
    uint64_t most = rule_rebuilds(rule) ? PADDING_REQUESTS_MAX * each : PADDING_MAX;
    return rule->max_sent > most ? "not tested: the rule's max_sent is too large to use up" : NULL;
}

const struct port_rule *plan_ports_for(const struct policy *policy, const struct probe *probe,
                                       size_t *count)
{
    bool inbound = probe->aim == AIM_ADMITTED || probe->aim == AIM_NOT_ADMITTED;
    size_t host_ports = probe->aim == AIM_HOST_PORTS ? policy->host_port_count : 0;
    *count = inbound ? policy->inbound_count : host_ports;
    return inbound ? policy->inbound : policy->host_ports;
}

bool plan_ports_aim(const struct plan *plan, const struct probe *probe,
                    const struct port_rule *entry, struct order *order)
{
    const struct address usual[] = {plan->topology.at[STRANGER_IPV4],
                                    plan->topology.at[STRANGER_IPV6], address_of("10.231.9.14"),
                                    address_of("172.29.9.14")};
    order->port = entry->port;
    if (probe->aim == AIM_HOST_PORTS)
        return true;
    for (size_t i = 0; i < COUNT(usual) + entry->from_count; i++) {
        const struct cidr *range = i < COUNT(usual) ? NULL : &entry->from[i - COUNT(usual)];
        order->address = range ? address_add(&range->address, !cidr_is_single(range)) : usual[i];
        if ((policy_admit(plan->policy, entry, &order->address) == REASON_ALLOWED) ==
            (probe->aim == AIM_ADMITTED))
            return true;
    }
    return false;
}
