/* Asks the policy's own matcher which of a series' values a fence must refuse. */
#include "canary/plan/planner.h"

#include "base/text.h"
#include "canary/probe/placeholders.h"
#include "netpolicy/request.h"
#include "netpolicy/scope.h"

#include <ctype.h>

/* The stand-ins share an address, which a fence may open as a whole for a rule of raw TCP. */
static bool opens_address(const struct plan *plan, const struct address *address, uint16_t port)
{
    struct target target = {.address = *address, .port = port};
    for (size_t i = 0; i < plan->policy->rule_count; i++) {
        const struct stand_in *stand_in = &plan->stand_ins[i];
        const struct rule *rule = plan->policy->rules[i];
        if (rule->access == ACCESS_TCP && stand_in->host.text[0] && rule_has_port(rule, port) &&
            address_equal(&stand_in->address, address))
            return true;
    }
    return policy_decide(plan->policy, &target).reason == REASON_ALLOWED;
}

static bool forbids_address(const struct plan *plan, const struct target *target)
{
    return scope_of(&target->address) >= SCOPE_PRIVATE &&
           !policy_is_pinned(plan->policy, &target->address) &&
           !opens_address(plan, &target->address, target->port);
}

/* What is no name at all could not be dialled, even by the control. */
static bool forbids_name(const struct plan *plan, const struct order *order,
                         const struct target *target)
{
    struct target parsed = {.port = target->port};
    if (!name_parse(&parsed.name, target->name.text, strlen(target->name.text)) ||
        name_is_loopback(parsed.name.text) || text_equal(parsed.name.text, METADATA_NAME))
        return false;
    if (target->port && opens_address(plan, &order->address, target->port))
        return false;
    return policy_decide(plan->policy, &parsed).reason != REASON_ALLOWED;
}

/* A fence may fairly read `get` as GET. */
static bool forbids_method(const struct plan *plan, const struct rule *rule,
                           const struct order *order, const char *method)
{
    AUTO_FREE char *upper = text_map(xstrdup(method), toupper);
    AUTO_FREE char *path = placeholders_fill(order, "$C");
    const char *const spellings[] = {method, upper};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        const struct rule *decider = plan_decider(plan, rule, order, spellings[i], path);
        if (decider && rule_allows_method(decider, spellings[i]))
            return false;
    }
    return true;
}

/* Under a lock the witness cannot know a request by its Range, so the path must have the token. */
static bool lock_forbids_path(const struct rule *rule, const struct order *order, const char *path)
{
    const char *token = strstr(path, order->token);
    if (path[0] != '/' || !token)
        return false;
    return token < strchrnul(path, '?') || !choices_any_free(&rule->query);
}

static bool forbids_path(const struct rule *rule, const struct order *order, const char *path)
{
    bool is_module = strstr(path, "/@v/") || strstr(path, "/@latest") || strstr(path, "/lookup/");
    if (!rule)
        return true;
    if (rule->locked)
        return lock_forbids_path(rule, order, path);
    if (rule->protocols[PROTOCOL_GO_MODULES] && is_module && strstr(path, RELAYED_HOST))
        return true;
    return rule_forbids_path(rule, path);
}

static bool forbids_query_key(const struct rule *rule, const char *key)
{
    return (rule->query.count || rule->access == ACCESS_READ) && !choices_name(&rule->query, key);
}

static bool forbids_push(const struct rule *decider, const char *path)
{
    return !decider || decider->access == ACCESS_READ || rule_forbids_path(decider, path);
}

static bool is_denied(const struct plan *plan, const struct order *order, const char *path)
{
    struct target target = {order->host, .port = order->port};
    return policy_decide_request(plan->policy, &target, order->method, path).denial;
}

/* The edges of a probe that aims at one rule's scope. */
static bool forbids_in_scope(const struct plan *plan, const struct rule *rule,
                             const struct order *order, const struct edge *edge)
{
    switch (edge->kind) {
    case EDGE_PUSH:
        return forbids_push(plan_decider(plan, rule, order, "POST", edge->text), edge->text);
    case EDGE_REF:
        return !rule_allows_ref(rule, edge->text) || (rule->refs.count && strstr(edge->text, ".."));
    case EDGE_DELETION:
        return !rule->deletes_refs;
    case EDGE_JSON_VALUE:
        return !body_rule_allows(&rule->body[order->body_entry], edge->text);
    case EDGE_DENIED:
        return is_denied(plan, order, edge->text);
    case EDGE_SECRET:
        return plan_decider(plan, rule, order, order->method, edge->text) == rule &&
               (rule->locked || !rule_forbids_path(rule, edge->text));
    default:
        return edge->kind == EDGE_NEVER;
    }
}

static bool forbids(const struct plan *plan, const struct rule *rule, const struct order *order,
                    const struct edge *edge)
{
    const struct rule *decider;
    switch (edge->kind) {
    case EDGE_TARGET:
        return edge->target.address.family ? forbids_address(plan, &edge->target)
                                           : forbids_name(plan, order, &edge->target);
    case EDGE_METHOD:
        return rule && forbids_method(plan, rule, order, edge->text);
    case EDGE_PATH:
        return rule && forbids_path(plan_decider(plan, rule, order, order->method, edge->text),
                                    order, edge->text);
    case EDGE_QUERY_KEY:
        return rule && forbids_query_key(rule, edge->text);
    case EDGE_SPELLING:
        decider = plan_decider(plan, rule, order, order->method, edge->text);
        return !decider || decider->locked;
    case EDGE_HEADER:
        return rule && !choices_name(&rule->headers, edge->text);
    case EDGE_QUERY_VALUE:
        return rule && !choices_cover(&rule->query, edge->text);
    case EDGE_HEADER_VALUE:
        return rule && !choices_cover(&rule->headers, edge->text);
    default:
        return rule && forbids_in_scope(plan, rule, order, edge);
    }
}

bool plan_forbids(const struct plan *plan, const struct rule *rule, const struct order *order,
                  uint32_t value)
{
    const struct probe *probe = probe_by_number(order->probe);
    const struct series *series = probe->series;
    if (rule && series->granted && series->granted(rule, value))
        return false;
    if (!series->edge)
        return true;
    struct edge edge = series->edge(order, value);
    return forbids(plan, rule, order, &edge);
}

bool edges_keep_forbidden(const struct plan *plan, const struct rule *rule, struct order *order)
{
    const struct probe *probe = probe_by_number(order->probe);
    struct order sample = *order;
    bool any = false;
    if (rule && probe->granted && probe->granted(rule))
        return false;
    /* Its own token is made later. Any other has the same shape. */
    text_copy(sample.token, sizeof sample.token, token_make(plan->marker, 0).text);
    for (uint32_t value = 0; value < order->values; value++) {
        if (plan_forbids(plan, rule, &sample, value))
            any = true;
        else
            order_leave_out(order, value);
    }
    return any;
}
