#include "proxy/tls/recheck.h"

#include "proxy/http/origin.h"
#include "proxy/tls/verifier.h"

static bool is_refused(const struct proxy *proxy, const struct channel *channel)
{
    if (!channel || !channel->dialled || !channel->tls)
        return false;
    if (verifier_still_trusts(proxy->verifier, channel->tls))
        return false;
    channel_arm_reset(channel);
    return true;
}

/* Closing one thing frees others, so everything is marked before anything is closed. */
static void mark(struct proxy *proxy)
{
    struct flow *flow;
    struct origin *origin;
    const struct exchange *exchange;
    LIST_FOREACH (flow, &proxy->flows, link)
        flow->revoked = is_refused(proxy, flow->server) || is_refused(proxy, flow->client);
    LIST_FOREACH (origin, &proxy->origins, link)
        origin->revoked = is_refused(proxy, origin->channel);
    LIST_FOREACH (exchange, &proxy->exchanges, all) {
        bool carried = exchange->origin && exchange->origin->revoked;
        if (carried || is_refused(proxy, exchange->upgraded)) {
            exchange->flow->revoked = true;
            exchange->flow->target = exchange->record.target;
        }
    }
}

void recheck_servers(struct proxy *proxy)
{
    if (!proxy->verifier || !proxy->policy->inspects)
        return;
    if (!verifier_take_roots(proxy->verifier, proxy->terms->roots))
        return;
    mark(proxy);
    for (struct flow *flow = LIST_FIRST(&proxy->flows), *next; flow; flow = next) {
        next = LIST_NEXT(flow, link);
        if (flow->revoked)
            flow_cut(flow, REASON_REVOKED);
    }
    for (struct origin *origin = LIST_FIRST(&proxy->origins), *next; origin; origin = next) {
        next = LIST_NEXT(origin, link);
        if (origin->revoked)
            origin_close(origin);
    }
}
