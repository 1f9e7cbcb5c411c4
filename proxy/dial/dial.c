#include "proxy/dial/dial.h"

#include "base/text.h"
#include "netpolicy/kernel/link.h"
#include "proxy/dial/connector.h"
#include "proxy/dial/lookup.h"
#include "proxy/dial/upstream_tunnel.h"

#include <stdlib.h>
#include <string.h>

struct dial {
    struct proxy *proxy;
    struct record record;
    dial_done *done;
    void *context;
    struct lookup_waiter waiter;
    struct event *refusing;
    struct connector *connector;
    struct upstream_tunnel *tunnel;
    struct address vetted[ANSWER_MAX];
    size_t count, chained;
    bool may_forward;
};

static void dial_free(struct dial *dial)
{
    lookup_cancel(&dial->waiter);
    connector_cancel(&dial->connector);
    upstream_tunnel_cancel(&dial->tunnel);
    watch_free(&dial->refusing);
    free(dial);
}

static void log_failure(const struct dial *dial, const struct record *record)
{
    (dial->count || record->delegated ? audit_attempt : audit_refusal)(dial->proxy->audit, record);
}

static void finish(struct dial *dial, int fd)
{
    struct record record = dial->record;
    dial_done *done = dial->done;
    void *context = dial->context;
    if (fd < 0)
        log_failure(dial, &record);
    else if (!audit_grant(dial->proxy->audit, &record))
        fd_close(&fd);
    dial_free(dial);
    done(context, fd, &record);
}

static void conclude(struct dial *dial, int fd, enum reason failure, const char *detail)
{
    dial->record.reason = fd < 0 ? failure : REASON_ALLOWED;
    text_copy(dial->record.detail, sizeof dial->record.detail, fd < 0 ? detail : "");
    finish(dial, fd);
}

static void on_raced(void *context, int fd, const struct address *address, int code)
{
    struct dial *dial = context;
    dial->connector = NULL;
    dial->record.address = *address;
    conclude(dial, fd, REASON_CONNECT_FAILED, strerror(code));
}

static void upstream_tunnel_next(struct dial *dial);

static void on_chained(void *context, int fd, const char *failure, int status)
{
    struct dial *dial = context;
    dial->tunnel = NULL;
    /* A request names its host, so one that is forwarded cannot be held to a vetted address. */
    if ((status == 403 || status == 405) && dial->may_forward && dial->record.delegated) {
        dial->record.forwarded = true;
        dial->tunnel = upstream_tunnel_start(dial->proxy, NULL, on_chained, dial);
    } else if (fd < 0 && dial->chained < dial->count) {
        upstream_tunnel_next(dial);
    } else {
        conclude(dial, fd, REASON_UPSTREAM, failure);
    }
}

static void upstream_tunnel_next(struct dial *dial)
{
    struct target next = {.address = dial->vetted[dial->chained++],
                          .port = dial->record.target.port};
    dial->record.address = next.address;
    dial->tunnel = upstream_tunnel_start(dial->proxy, &next, on_chained, dial);
}

static enum reason judge(const struct proxy *proxy, const struct rule *rule,
                         const struct address *address)
{
    return policy_vet(proxy->policy, rule, address, route_is_local(proxy->route, address));
}

static void vet(struct dial *dial, const struct address *address)
{
    enum reason reason = judge(dial->proxy, dial->record.rule, address);
    if (reason == REASON_ALLOWED) {
        dial->vetted[dial->count++] = *address;
    } else if (!dial->record.address.family) {
        dial->record.reason = reason;
        dial->record.address = *address;
    }
}

static void on_refusal(int fd, short what, void *dial)
{
    (void)fd, (void)what;
    finish(dial, -1);
}

static void proceed(struct dial *dial)
{
    if (dial->count == 0) {
        dial->refusing = timer_new(dial->proxy->base, on_refusal, dial);
        event_active(dial->refusing, EV_TIMEOUT, 0);
    } else if (dial->record.upstream) {
        upstream_tunnel_next(dial);
    } else {
        dial->connector = connector_start(dial->proxy->base, dial->vetted, dial->count,
                                          dial->record.target.port, on_raced, dial);
        if (text_equal(dial->record.via, "tls"))
            connector_speak_first(dial->connector);
    }
}

static void on_answer(struct lookup_waiter *waiter, const struct answer *answer)
{
    struct dial *dial = CONTAINER(waiter, struct dial, waiter);
    if (answer->count == 0) {
        dial->record.reason = REASON_RESOLVE_FAILED;
        text_copy(dial->record.detail, sizeof dial->record.detail, answer->failure);
    }
    for (size_t i = 0; i < answer->count; i++)
        vet(dial, &answer->addresses[i]);
    proceed(dial);
}

enum reason dial_admit_name(struct proxy *proxy, const struct name *name, const struct rule *rule)
{
    if (pins_is_current(&proxy->pins, name))
        return REASON_ALLOWED;
    if (!pins_have_room(&proxy->pins, name, rule))
        return REASON_NAME_LIMIT;
    struct record record = {
        .reason = REASON_ALLOWED, .via = "dns", .target.name = *name, .rule = rule};
    if (pattern_is_wildcard(&rule->pattern) && !audit_grant(proxy->audit, &record))
        return record.reason;
    pins_add(&proxy->pins, name, rule);
    return REASON_ALLOWED;
}

struct dial *dial_start(struct proxy *proxy, const struct target *target, const char *via,
                        bool may_forward, dial_done *done, void *context)
{
    struct decision decision = policy_decide(proxy->policy, target);
    /* A SYN leaves before the outcome is logged, so none does while the log is out of order. */
    if (decision.reason == REASON_ALLOWED)
        decision.reason = audit_check(proxy->audit);
    if (decision.reason == REASON_ALLOWED && target_is_name(target))
        decision.reason = dial_admit_name(proxy, &target->name, decision.rule);
    struct dial *dial = xalloc(sizeof *dial);
    dial->proxy = proxy;
    dial->record = (struct record){
        .reason = decision.reason, .via = via, .target = *target, .rule = decision.rule};
    dial->may_forward = may_forward;
    dial->done = done;
    dial->context = context;
    if (decision.reason != REASON_ALLOWED) {
        proceed(dial);
        return dial;
    }
    if (upstream_carries(proxy->upstream, target))
        dial->record.upstream = &proxy->upstream->proxy;
    if (!target_is_name(target)) {
        vet(dial, &target->address);
        proceed(dial);
    } else if (dial->record.upstream && !name_is_loopback(target->name.text) &&
               upstream_may_resolve(proxy->upstream, proxy->policy, decision.rule)) {
        dial->record.delegated = true;
        dial->tunnel = upstream_tunnel_start(proxy, target, on_chained, dial);
    } else {
        dial->waiter.done = on_answer;
        lookup_start(proxy->lookups, &target->name, 0, &dial->waiter);
    }
    return dial;
}

bool dial_still_allows(const struct proxy *proxy, const struct rule *rule,
                       const struct address *address)
{
    return address->family ? judge(proxy, rule, address) == REASON_ALLOWED
                           : upstream_may_resolve(proxy->upstream, proxy->policy, rule);
}

void dial_set_early(struct dial *dial, bool early)
{
    dial->record.early = early;
}

bool dial_review(struct dial *dial)
{
    struct decision decision = policy_decide(dial->proxy->policy, &dial->record.target);
    if (decision.reason != REASON_ALLOWED ||
        (dial->record.delegated &&
         !dial_still_allows(dial->proxy, decision.rule, &dial->record.address)))
        return false;
    for (size_t i = 0; i < dial->count; i++)
        if (!dial_still_allows(dial->proxy, decision.rule, &dial->vetted[i]))
            return false;
    dial->record.rule = decision.rule;
    return true;
}

void dial_cancel(struct dial **dial)
{
    if (!*dial)
        return;
    /* A lookup or a SYN may have left already, so an abandoned dial is logged too. */
    struct record *record = &(*dial)->record;
    if (record->reason == REASON_ALLOWED && !record->early) {
        record->reason = REASON_CONNECT_FAILED;
        text_copy(record->detail, sizeof record->detail, "the client gave up first");
    }
    if (record->reason == REASON_ALLOWED)
        (void)!audit_grant((*dial)->proxy->audit, record);
    else
        log_failure(*dial, record);
    dial_free(*dial);
    *dial = NULL;
}
