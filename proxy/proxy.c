#include "proxy/proxy.h"

#include "base/process.h"
#include "netpolicy/kernel/netlink.h"
#include "proxy/context.h"
#include "proxy/dns/lookup.h"
#include "proxy/dns/resolver.h"
#include "proxy/entry.h"
#include "proxy/http/origin.h"
#include "proxy/packets.h"
#include "proxy/ports/passage.h"
#include "proxy/tls/authority.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>

enum {
    DISPATCH_BATCH = 64
};

static void on_accepted(struct listener *listener, int fd)
{
    entry_accept(CONTAINER(listener, struct proxy, listener), fd);
}

static struct event_base *make_base(void)
{
    struct event_config *config = event_config_new();
    REQUIRE(config);
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
                                      EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    /* Busy connections wake each other. Without a bound they would keep the others waiting. */
    event_config_set_max_dispatch_interval(config, NULL, DISPATCH_BATCH, 0);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    REQUIRE(base);
    return base;
}

static void watch_fence(struct proxy *proxy)
{
    const int *fds = proxy->fence->fds;
    struct event_base *base = proxy->base;
    proxy->resolving = watch_new(base, fds[FENCE_RESOLVER], EV_READ, resolver_on_datagram, proxy);
    proxy->sandbox_log =
        watch_new(base, fds[FENCE_SANDBOX_LOG], EV_READ, packets_on_refused, proxy);
    proxy->gateway_log =
        watch_new(base, fds[FENCE_GATEWAY_LOG], EV_READ, packets_on_refused, proxy);
    if (proxy->sockets >= 0)
        proxy->supplying = watch_new(base, proxy->sockets, EV_READ, passage_on_socket, proxy);
}

bool proxy_create(struct proxy **out, const struct proxy_setup *setup, struct error *error)
{
    struct proxy *proxy = xalloc(sizeof *proxy);
    struct terms *terms = terms_new(setup->pinned);
    *proxy = (struct proxy){.base = make_base(),
                            .fence = setup->fence,
                            .upstream = setup->upstream,
                            .audit = setup->audit,
                            .terms = terms,
                            .policy = &terms->policy,
                            .secrets = &terms->secrets,
                            .closed = true,
                            .route = -1,
                            .sockets = setup->sockets,
                            .listener = {.fd = setup->listener, .accepted = on_accepted}};
    TAILQ_INIT(&proxy->passages.waiting);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    descriptor_limit_raise();
    json_set_alloc_funcs(malloc, memory_forget); /* a registry's token comes as JSON */
    pins_init(&proxy->pins, proxy->policy);
    budgets_init(&proxy->budgets, proxy->policy);
    if (!netlink_open(NETLINK_ROUTE, &proxy->route, error) ||
        !lookups_create(&proxy->lookups, proxy->base, setup->upstream->resolvers,
                        setup->upstream->resolver_count, error)) {
        proxy_free(proxy);
        return false;
    }
    listener_start(&proxy->listener, proxy->base);
    if (proxy->fence)
        watch_fence(proxy);
    *out = proxy;
    return true;
}

static void on_stop(int fd, short what, void *base)
{
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

void proxy_serve(struct proxy *proxy, const int wakers[2])
{
    struct event *one = watch_new(proxy->base, wakers[0], EV_READ, on_stop, proxy->base);
    struct event *other = watch_new(proxy->base, wakers[1], EV_READ, on_stop, proxy->base);
    REQUIRE(event_base_dispatch(proxy->base) == 0);
    event_free(one);
    event_free(other);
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
    doors_free(proxy);
    terms_free(&proxy->terms);
    terms_free(&proxy->prepared);
    listener_stop(&proxy->listener);
    watch_free(&proxy->supplying);
    watch_free(&proxy->resolving);
    watch_free(&proxy->sandbox_log);
    watch_free(&proxy->gateway_log);
    event_base_free(proxy->base);
    fd_close(&proxy->route);
    free(proxy);
}
