#include "proxy/proxy.h"

#include "base/process.h"
#include "base/text.h"
#include "netpolicy/kernel/netlink.h"
#include "netpolicy/kernel/nflog.h"
#include "proxy/context.h"
#include "proxy/dns/lookup.h"
#include "proxy/dns/resolver.h"
#include "proxy/entry.h"
#include "proxy/http/origin.h"
#include "proxy/tls/authority.h"
#include "proxy/tls/verifier.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

enum {
    ACCEPT_BATCH = 64,
    ACCEPT_PAUSE_MS = 50,
    DISPATCH_BATCH = 64
};

static void on_connection(int listener, short what, void *context)
{
    struct proxy *proxy = context;
    (void)what;
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            entry_accept(proxy, fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED) {
            /* Out of descriptors or memory. The listener stays readable, so do not spin on it. */
            event_del(proxy->accepting);
            timer_set(proxy->accept_again, ACCEPT_PAUSE_MS);
            return;
        }
    }
}

static void on_pause_over(int fd, short what, void *context)
{
    const struct proxy *proxy = context;
    (void)fd, (void)what;
    REQUIRE(event_add(proxy->accepting, NULL) == 0);
}

static void record_packet(void *context, const struct refused_packet *packet)
{
    struct proxy *proxy = context;
    struct record record = {.via = "packet", .target = packet->target};
    pins_translate(&proxy->pins, &record.target);
    record.reason = policy_decide(proxy->policy, &record.target).reason;
    bool rule_could_help = record.reason == REASON_ALLOWED || record.reason == REASON_NO_RULE ||
                           record.reason == REASON_PORT || record.reason == REASON_PRIVATE;
    if (packet->protocol != IPPROTO_TCP ? rule_could_help : record.reason == REASON_ALLOWED)
        record.reason = REASON_PROTOCOL;
    if (packet->protocol == IPPROTO_UDP)
        text_copy(record.detail, sizeof record.detail, "UDP");
    else if (packet->protocol == IPPROTO_ICMP || packet->protocol == IPPROTO_ICMPV6)
        text_copy(record.detail, sizeof record.detail, "ICMP");
    else if (packet->protocol != IPPROTO_TCP)
        text_format(record.detail, sizeof record.detail, "IP protocol %u", packet->protocol);
    audit_refusal(proxy->audit, &record);
}

static void on_refused_packets(int fd, short what, void *context)
{
    (void)what;
    nflog_read(fd, record_packet, context);
}

static struct event_base *make_base(void)
{
    struct event_config *config = event_config_new();
    REQUIRE(config);
    event_config_require_features(config, EV_FEATURE_ET);
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    /* Busy connections wake each other. Without a bound they would keep the others waiting. */
    event_config_set_max_dispatch_interval(config, NULL, DISPATCH_BATCH, 0);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    REQUIRE(base);
    return base;
}

bool proxy_create(struct proxy **out, const struct policy *policy, const struct secrets *secrets,
                  const struct fence *fence, struct audit *audit, struct error *error)
{
    struct proxy *proxy = xalloc(sizeof *proxy);
    *proxy = (struct proxy){
        .base = make_base(), .policy = policy, .secrets = secrets, .audit = audit, .route = -1};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    descriptor_limit_raise();
    pins_init(&proxy->pins, policy);
    budgets_init(&proxy->budgets, policy);
    if ((policy->inspects &&
         !(verifier_check(error) && authority_create(&proxy->authority, error))) ||
        !netlink_open(NETLINK_ROUTE, &proxy->route, error) ||
        !lookups_create(&proxy->lookups, proxy->base, error)) {
        proxy_free(proxy);
        return false;
    }
    const int *fds = fence->fds;
    struct event_base *base = proxy->base;
    proxy->accepting = watch_new(base, fds[FENCE_LISTENER], EV_READ, on_connection, proxy);
    proxy->accept_again = timer_new(base, on_pause_over, proxy);
    proxy->resolving = watch_new(base, fds[FENCE_RESOLVER], EV_READ, resolver_on_datagram, proxy);
    proxy->sandbox_log =
        watch_new(base, fds[FENCE_SANDBOX_LOG], EV_READ, on_refused_packets, proxy);
    proxy->gateway_log =
        watch_new(base, fds[FENCE_GATEWAY_LOG], EV_READ, on_refused_packets, proxy);
    *out = proxy;
    return true;
}

void proxy_export_authority(const struct proxy *proxy, struct buffer *out)
{
    if (proxy->authority)
        authority_export(proxy->authority, out);
}

static void on_stop(int fd, short what, void *base)
{
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

void proxy_serve(struct proxy *proxy, int stop)
{
    struct event *stopping = watch_new(proxy->base, stop, EV_READ, on_stop, proxy->base);
    REQUIRE(event_base_dispatch(proxy->base) == 0);
    event_free(stopping);
}

static bool is_busy(const struct proxy *proxy)
{
    const struct flow *flow;
    LIST_FOREACH (flow, &proxy->flows, link)
        if (flow_is_busy(flow))
            return true;
    return false;
}

void proxy_drain(struct proxy *proxy, int milliseconds)
{
    struct event *tick = timer_new(proxy->base, on_stop, proxy->base);
    event_base_loop(proxy->base, EVLOOP_NONBLOCK);
    for (int64_t deadline = clock_ms() + milliseconds; is_busy(proxy) && clock_ms() < deadline;) {
        timer_set(tick, 1);
        event_base_dispatch(proxy->base);
    }
    event_free(tick);
}

void proxy_free(struct proxy *proxy)
{
    for (struct flow *flow; (flow = LIST_FIRST(&proxy->flows));)
        (flow_is_busy(flow) ? flow_reset : flow_close)(flow);
    while (!LIST_EMPTY(&proxy->origins))
        origin_close(LIST_FIRST(&proxy->origins));
    lookups_free(proxy->lookups);
    authority_free(proxy->authority);
    SSL_CTX_free(proxy->verifier);
    issued_free(&proxy->issued);
    budgets_free(&proxy->budgets);
    pins_free(&proxy->pins);
    pipes_free(&proxy->pipes);
    watch_free(&proxy->accepting);
    watch_free(&proxy->accept_again);
    watch_free(&proxy->resolving);
    watch_free(&proxy->sandbox_log);
    watch_free(&proxy->gateway_log);
    event_base_free(proxy->base);
    fd_close(&proxy->route);
    free(proxy);
}
