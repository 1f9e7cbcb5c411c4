/* What a change of policy does to the connections that are open. */
#include "proxy/service/parts.h"

#include "netpolicy/request.h"
#include "proxy/dial/dial.h"
#include "proxy/dial/verifier.h"
#include "proxy/flow/admission.h"
#include "proxy/http/origin.h"

/* `path` is NULL for a connection. */
static const struct rule *rule_for(const struct proxy *proxy, const struct target *target,
                                   const char *method, const char *path)
{
    struct decision decision = path ? policy_decide_request(proxy->policy, target, method, path)
                                    : policy_decide(proxy->policy, target);
    return decision.reason == REASON_ALLOWED ? decision.rule : NULL;
}

/* The rule under which what `old_rule` admitted may carry on, or NULL. */
static const struct rule *successor(const struct proxy *proxy, const struct ruleset *old,
                                    const struct rule *old_rule, const struct target *target,
                                    const char *method, const char *path)
{
    const struct rule *rule = rule_for(proxy, target, method, path);
    /* No one rule speaks for such a connection, and each of its requests is reviewed by itself. */
    if (rule && !path && rule_is_inspected(rule) && rule_is_inspected(old_rule) &&
        (policy_tells_requests_apart(proxy->policy, target) ||
         policy_tells_requests_apart(&old->policy, target)))
        return rule;
    if (!rule || !rule_covers(rule, old_rule))
        return NULL;
    /* A response that is on its way could echo a secret that the proxy no longer knows to hide. */
    const struct credential *credential = ruleset_credential(proxy->ruleset, rule);
    if (credential && !credential_is_known_to(credential, ruleset_credential(old, old_rule)))
        return NULL;
    return rule;
}

static bool may_stay(const struct proxy *proxy, const struct rule *rule,
                     const struct channel *channel)
{
    if (!channel || !channel->dialled)
        return true;
    if (!dial_still_allows(proxy, rule, &channel->peer))
        return false;
    if (!proxy->roots_changed || !channel->tls)
        return true;
    return verifier_still_trusts(proxy->verifier, channel->tls);
}

static bool review_flow(struct flow *flow, const struct ruleset *old)
{
    const struct proxy *proxy = flow->proxy;
    if (flow->port_kind)
        return admission_at_port(proxy, flow->port_kind, &flow->target).reason == REASON_ALLOWED;
    if (flow->dial && !dial_review(flow->dial))
        return false;
    if (!flow->rule)
        return true;
    const struct rule *rule =
        successor(proxy, old, flow->rule, &flow->target, "GET", flow->websocket_path);
    /* While it lingers, the server's connection may have taken the client's place. */
    if (!rule || !may_stay(proxy, rule, flow->server) || !may_stay(proxy, rule, flow->client))
        return false;
    flow->rule = rule;
    return true;
}

static bool review_exchange(struct exchange *exchange, const struct ruleset *old)
{
    const struct proxy *proxy = exchange->flow->proxy;
    struct record *record = &exchange->record;
    if (!record->rule)
        return true;
    const struct rule *rule = successor(proxy, old, record->rule, &record->target,
                                        exchange->request.head.method, exchange->inspection.path);
    if (!rule || !may_stay(proxy, rule, exchange->upgraded))
        return false;
    const char *locked_url = exchange->inspection.locked.root;
    if (rule->locked && locked_url && !lock_find(&proxy->policy->lock, locked_url))
        return false;
    record->rule = rule;
    if (exchange->inspection.record) {
        exchange->inspection.policy = proxy->policy;
        exchange->inspection.credential = ruleset_credential(proxy->ruleset, rule);
    }
    return true;
}

/* An early one is not worth judging again, since a request can dial for itself. */
static bool review_origin(struct origin *origin)
{
    const struct rule *rule = rule_for(origin->proxy, &origin->target, NULL, NULL);
    if (!rule)
        origin_set_early(origin, false); /* so that its dial is not logged as allowed */
    return rule && !origin->early && may_stay(origin->proxy, rule, origin->channel) &&
           (!origin->dial || dial_review(origin->dial));
}

static void revoke_exchange(const struct exchange *exchange)
{
    struct flow *flow = exchange->flow;
    flow->revoked = true;
    flow->target = exchange->record.target; /* which on the proxy port is not the flow's own */
    if (exchange->origin && exchange->origin->channel)
        channel_arm_reset(exchange->origin->channel);
}

/* Closing one thing frees others, so everything is marked before anything is closed. */
void review_connections(struct proxy *proxy, const struct ruleset *old)
{
    struct flow *flow, *next_flow;
    struct exchange *exchange;
    struct origin *origin, *next_origin;
    LIST_FOREACH (flow, &proxy->flows, link)
        flow->revoked = !review_flow(flow, old);
    LIST_FOREACH (origin, &proxy->origins, link)
        origin->revoked = !review_origin(origin);
    LIST_FOREACH (exchange, &proxy->exchanges, all)
        if (!review_exchange(exchange, old) || (exchange->origin && exchange->origin->revoked))
            revoke_exchange(exchange);
    for (flow = LIST_FIRST(&proxy->flows); flow; flow = next_flow) {
        next_flow = LIST_NEXT(flow, link);
        if (flow->revoked)
            flow_cut(flow, REASON_REVOKED);
    }
    for (origin = LIST_FIRST(&proxy->origins); origin; origin = next_origin) {
        next_origin = LIST_NEXT(origin, link);
        if (origin->revoked)
            origin_close(origin);
    }
}

void review_reset_all(struct proxy *proxy)
{
    const struct origin *origin;
    LIST_FOREACH (origin, &proxy->origins, link)
        if (origin->channel)
            channel_arm_reset(origin->channel);
    while (!LIST_EMPTY(&proxy->flows))
        flow_reset(LIST_FIRST(&proxy->flows));
    while (!LIST_EMPTY(&proxy->origins))
        origin_close(LIST_FIRST(&proxy->origins));
}
