#include "proxy/service/proxy.h"

#include "base/os/process.h"
#include "netpolicy/kernel/netlink.h"
#include "proxy/dial/lookup.h"
#include "proxy/dial/verifier.h"
#include "proxy/dns/relayed.h"
#include "proxy/dns/resolver.h"
#include "proxy/flow/questions.h"
#include "proxy/http/origin.h"
#include "proxy/ports/ports.h"
#include "proxy/service/parts.h"
#include "proxy/state/context.h"
#include "proxy/tls/ca.h"

#include <jansson.h>
#include <signal.h>
#include <stdlib.h>

enum {
    DISPATCH_BATCH = 64,
    OTHER_DESCRIPTORS = 64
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
}

static void on_monitor_answer(int fd, short what, void *context)
{
    struct proxy *proxy = context;
    AUTO_MESSAGE struct control_message answer = control_message(CONTROL_FAILED);
    (void)what;
    if (!control_receive(fd, &answer))
        watch_free(&proxy->monitoring);
    else if (answer.kind == CONTROL_GET_HOST_FILES)
        lookups_take_files(proxy->lookups, answer.fds);
    else
        forward_take_socket(proxy, answer.kind == CONTROL_GET_INNER_SOCKET,
                            fd_take(&answer.fds[0]));
}

/* A connection takes two descriptors. Refusing is quicker than running out of them. */
static size_t raise_flow_limit(void)
{
    size_t descriptors = descriptor_limit_raise();
    return size_min(LIMIT_CONNECTIONS,
                    (descriptors - size_min(descriptors / 2, OTHER_DESCRIPTORS)) / 2);
}

bool proxy_create(struct proxy **out, const struct proxy_setup *setup, struct error *error)
{
    struct proxy *proxy = xalloc(sizeof *proxy);
    struct ruleset *ruleset = ruleset_empty(setup->pinned);
    *proxy = (struct proxy){.base = make_base(),
                            .fence = setup->fence,
                            .upstream = setup->upstream,
                            .audit = setup->audit,
                            .ruleset = ruleset,
                            .policy = &ruleset->policy,
                            .closed = true,
                            .route = -1,
                            .monitor = setup->monitor,
                            .ca = setup->ca,
                            .flow_limit = raise_flow_limit(),
                            .listener = {.fd = setup->listener, .accepted = on_accepted}};
    for (size_t i = 0; i < COUNT(proxy->forwards); i++)
        TAILQ_INIT(&proxy->forwards[i].waiting);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    json_object_seed(0);                         /* which opens /dev/urandom */
    json_set_alloc_funcs(xalloc, memory_forget); /* a registry's token comes as JSON */
    pins_init(&proxy->pins, proxy->policy);
    budgets_init(&proxy->budgets, proxy->policy);
    if (!netlink_open(NETLINK_ROUTE, &proxy->route, error) ||
        !lookups_create(&proxy->lookups, proxy->base, setup->upstream, proxy->monitor, error)) {
        proxy_free(proxy);
        return false;
    }
    listener_start(&proxy->listener, proxy->base);
    audit_attach(proxy->audit, proxy->base);
    proxy->audit->following = timer_new(proxy->base, ongoing_on_timer, proxy);
    proxy->audit->record_open = ongoing_record_all;
    proxy->audit->context = proxy;
    if (proxy->monitor >= 0)
        proxy->monitoring =
            watch_new(proxy->base, proxy->monitor, EV_READ, on_monitor_answer, proxy);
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
    int64_t deadline = clock_ms() + milliseconds;
    /* This takes in what is waiting. Under a flood, only the timer would end it. */
    timer_set(tick, milliseconds);
    event_base_loop(proxy->base, EVLOOP_NONBLOCK);
    while (is_busy(proxy) && clock_ms() < deadline) {
        timer_set(tick, 1);
        event_base_dispatch(proxy->base);
    }
    event_free(tick);
}

bool proxy_deliver(struct proxy *proxy, int milliseconds)
{
    const struct flow *flow;
    proxy->delivering = true;
    proxy_drain(proxy, milliseconds);
    LIST_FOREACH (flow, &proxy->flows, link)
        if (flow_is_busy(flow))
            flow_record_loss(flow);
    return !proxy->undelivered;
}

void proxy_free(struct proxy *proxy)
{
    for (struct flow *flow; (flow = LIST_FIRST(&proxy->flows));)
        (flow_is_busy(flow) ? flow_reset : flow_close)(flow);
    while (!LIST_EMPTY(&proxy->origins))
        origin_close(LIST_FIRST(&proxy->origins));
    relayed_cancel(proxy, NULL);
    lookups_free(proxy->lookups);
    ca_free(proxy->ca);
    verifier_free(proxy->verifier);
    issued_free(&proxy->issued);
    fetches_free(&proxy->fetches);
    budgets_free(&proxy->budgets);
    pins_free(&proxy->pins);
    pipes_free(&proxy->pipes);
    port_listeners_free(proxy);
    secrets_end(proxy);
    questions_free(proxy);
    ruleset_free(&proxy->ruleset);
    ruleset_free(&proxy->prepared);
    listener_stop(&proxy->listener);
    watch_free(&proxy->monitoring);
    watch_free(&proxy->resolving);
    watch_free(&proxy->sandbox_log);
    watch_free(&proxy->gateway_log);
    watch_free(&proxy->sweeping);
    watch_free(&proxy->audit->following);
    audit_attach(proxy->audit, NULL);
    event_base_free(proxy->base);
    fd_close(&proxy->route);
    free(proxy);
}
