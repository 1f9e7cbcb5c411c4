#include "proxy/http/pool.h"

#include "proxy/http/origin.h"

enum {
    LARGE_BODY = 128 << 10
};

/* After one of these, a server takes every request on the connection for that user's: RFC 4559. */
static bool logs_in_the_connection(const struct head *request)
{
    static const char *const schemes[] = {"NTLM", "Negotiate", "Nego2", "Kerberos"};
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (fields_list(&request->fields, "authorization", schemes[i]))
            return true;
    return false;
}

static const struct flow *owner_for(const struct exchange *exchange)
{
    bool shares = rule_is_inspected(exchange->record.rule) && !exchange->flow->logs_in;
    return shares ? NULL : exchange->flow;
}

/* Many servers give an HTTP/2 upload 64 KiB for each round trip, which this client would escape. */
static bool is_http1_upload(const struct exchange *exchange)
{
    const struct head *request = &exchange->request.head;
    return (request->streamed || request->length > LARGE_BODY) &&
           !exchange_client_speaks_http2(exchange);
}

/* For an origin that has yet to say which protocols it offers. */
static void suit(struct origin *origin, const struct exchange *exchange)
{
    origin->for_upgrade = exchange->request.head.websocket;
    origin->for_upload = is_http1_upload(exchange);
    origin->owner = owner_for(exchange);
}

static struct origin *open_for(const struct exchange *exchange)
{
    struct flow *flow = exchange->flow;
    struct origin *origin = origin_new(flow, &exchange->record.target, exchange->inspection.secure);
    suit(origin, exchange);
    if (flow->server) { /* a CONNECT has dialled it */
        origin_adopt(origin, flow->server);
        flow->server = NULL;
    } else {
        origin_dial(origin);
    }
    return origin;
}

/* A lock or a max_sent bounds all that the server can learn, and counts only requests. */
static bool may_dial_early(const struct flow *flow)
{
    struct siblings siblings = policy_siblings(flow->proxy->policy, flow->rule, flow->target.port);
    for (size_t i = 0; i < siblings.count; i++)
        if (siblings.rules[i]->locked || siblings.rules[i]->max_sent)
            return false;
    /* Under a wildcard, the name itself is the workload's text. */
    return siblings.count > 0 && !pattern_is_wildcard(&flow->rule->pattern);
}

void pool_expect(struct flow *client)
{
    struct proxy *proxy = client->proxy;
    struct origin *origin;
    if (!may_dial_early(client) || proxy->origin_count >= proxy->flow_limit)
        return;
    LIST_FOREACH (origin, &proxy->origins, link)
        if (origin->secure && target_equal(&origin->target, &client->target))
            return;
    if (!audit_follow(proxy->audit) || audit_check(proxy->audit) != REASON_ALLOWED)
        return;
    origin = origin_new(client, &client->target, true);
    origin_dial(origin);
    origin_set_early(origin, true);
}

static bool can_carry(const struct origin *origin, const struct exchange *exchange)
{
    bool needs_http1 = exchange->request.head.websocket || is_http1_upload(exchange);
    bool is_own = origin->client == exchange->flow;
    if ((!is_own && !request_is_repeatable(&exchange->request.head)) ||
        origin->secure != exchange->inspection.secure ||
        !target_equal(&origin->target, &exchange->record.target))
        return false;
    if (origin->failure)
        return is_own && !exchange->flow->has_submitted;
    if (is_own && origin->early && origin->dial)
        return true;
    if (origin->owner != owner_for(exchange))
        return false;
    if (!origin->protocol)
        return origin_offers_http2(origin) && !needs_http1 && !exchange->waited;
    return !(needs_http1 && origin->protocol == &http2_origin) &&
           origin->protocol->has_room(origin, exchange);
}

void pool_submit(struct exchange *exchange)
{
    struct flow *flow = exchange->flow;
    REQUIRE(exchange->record.reason == REASON_ALLOWED && !exchange->origin);
    flow->logs_in |= logs_in_the_connection(&exchange->request.head);
    bool needs_new = exchange->retried || exchange->refusals > 1;
    struct origin *origin = needs_new ? NULL : LIST_FIRST(&flow->proxy->origins);
    while (origin && !can_carry(origin, exchange))
        origin = LIST_NEXT(origin, link);
    /* A connection that is ready commits the grant when its turn comes, and others' with it. */
    if (!(origin && origin->protocol) && !queue_commit(flow->proxy->audit, &exchange->grant)) {
        exchange_refuse(exchange, REASON_LOG_FAILED, NULL);
        return;
    }
    if (!origin)
        origin = open_for(exchange);
    else if (origin->early && origin->dial)
        suit(origin, exchange);
    if (!origin->client || origin->early)
        origin->client = flow;
    flow->has_submitted = true;
    origin->posted |= !request_is_repeatable(&exchange->request.head);
    origin_carry(origin, exchange);
}

void pool_forget_client(const struct flow *client)
{
    for (struct origin *origin = LIST_FIRST(&client->proxy->origins), *next; origin;
         origin = next) {
        next = LIST_NEXT(origin, link);
        if (origin->client != client)
            continue;
        origin->client = NULL;
        if (origin->owner || origin->failure || (origin->posted && TAILQ_EMPTY(&origin->exchanges)))
            origin_close(origin);
    }
}
