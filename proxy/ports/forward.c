#include "proxy/ports/ports.h"

#include "base/text.h"
#include "proxy/dial/connector.h"
#include "proxy/flow/admission.h"
#include "proxy/flow/flow.h"

#include <errno.h>
#include <string.h>

enum {
    ASKED_MAX = 16,
    SOCKET_WAIT_MS = 30000
};

static const char *const loopbacks[] = {"127.0.0.1", "::1"};

struct forward {
    struct flow *flow;
    struct connector *connector;
    TAILQ_ENTRY(forward) link;
    bool waiting;   /* for a socket */
    unsigned tries; /* that were refused: on eth0, and then at each address of loopback */
};

static void refuse(struct flow *flow, int code)
{
    struct record record = admission_at_port(flow->proxy, flow->port_kind, &flow->target);
    record.reason = REASON_CONNECT_FAILED;
    text_copy(record.detail, sizeof record.detail, strerror(code));
    audit_refusal(flow->proxy->audit, &record);
    flow_reset(flow);
}

static void await_socket(struct forward *forward);

static void on_connected(void *context, int fd, const struct address *address, int code)
{
    struct forward *forward = context;
    struct flow *flow = forward->flow;
    (void)address;
    forward->connector = NULL;
    /* A development server often listens only there. A guest's loopback is out of reach. */
    if (fd < 0 && code == ECONNREFUSED && flow->port_kind == PORT_PUBLISHED &&
        !flow->proxy->fence->plan.tap && forward->tries++ < COUNT(loopbacks)) {
        await_socket(forward);
        return;
    }
    if (fd < 0) {
        refuse(flow, forward->tries ? ECONNREFUSED : code);
        return;
    }
    struct record record = admission_at_port(flow->proxy, flow->port_kind, &flow->target);
    flow_adopt(flow, channel_new(flow->proxy->base, fd, NULL, NULL));
    if (!audit_grant(flow->proxy->audit, &record)) {
        flow_reset(flow);
        return;
    }
    /* In a flow the client is the workload's side, whoever spoke first. */
    if (flow->port_kind != PORT_HOST_PORT) {
        struct channel *outside = flow->client;
        flow->client = flow->server;
        flow->server = outside;
    }
    relay_start(flow);
}

/*
 * An --address of the client's family, or else any --address, or else the sandbox's IPv4 address.
 */
static struct address destination(const struct proxy *proxy, const struct address *client)
{
    const struct fence_plan *plan = &proxy->fence->plan;
    for (size_t i = 0; i < plan->address_count; i++)
        if (plan->addresses[i].family == client->family)
            return plan->addresses[i];
    return plan->address_count ? plan->addresses[0]
                               : fence_address(proxy->policy, IPV4, FENCE_SANDBOX);
}

static void ask(struct proxy *proxy, bool inner)
{
    struct forwards *forwards = &proxy->forwards[inner];
    while (forwards->asked < size_min(forwards->count, ASKED_MAX) &&
           control_notify(proxy->monitor, inner ? CONTROL_GET_INNER_SOCKET : CONTROL_GET_SOCKET))
        forwards->asked++;
}

static void await_socket(struct forward *forward)
{
    struct forwards *forwards = &forward->flow->proxy->forwards[forward->tries > 0];
    forward->waiting = true;
    TAILQ_INSERT_TAIL(&forwards->waiting, forward, link);
    forwards->count++;
    ask(forward->flow->proxy, forward->tries > 0);
}

static void stop_waiting(struct forward *forward)
{
    struct forwards *forwards = &forward->flow->proxy->forwards[forward->tries > 0];
    if (!forward->waiting)
        return;
    TAILQ_REMOVE(&forwards->waiting, forward, link);
    forwards->count--;
    forward->waiting = false;
}

void forward_take_socket(struct proxy *proxy, bool inner, int fd)
{
    AUTO_CLOSE int socket = fd;
    struct forwards *forwards = &proxy->forwards[inner];
    struct forward *forward = TAILQ_FIRST(&forwards->waiting);
    forwards->asked -= forwards->asked > 0;
    if (forward && socket >= 0) {
        const struct target *target = &forward->flow->target;
        struct address inside = inner ? address_of(loopbacks[forward->tries - 1])
                                      : destination(proxy, &target->address);
        struct address mapped = address_map(&inside);
        stop_waiting(forward);
        forward->connector =
            connector_start(proxy->base, &mapped, 1, target->port, on_connected, forward);
        connector_give_socket(forward->connector, fd_take(&socket));
    } else if (forward) {
        refuse(forward->flow, EMFILE);
    }
    ask(proxy, inner);
}

static void wait_for_connection(struct flow *flow)
{
    (void)flow;
}

static void expire(struct flow *flow)
{
    refuse(flow, ETIMEDOUT);
}

static void release(struct flow *flow)
{
    struct forward *forward = flow->state;
    stop_waiting(forward);
    connector_cancel(&forward->connector);
}

static struct address peer_of(int fd)
{
    union socket_address peer = {0};
    socklen_t size = sizeof peer;
    if (getpeername(fd, &peer.any, &size) < 0)
        return (struct address){0};
    struct address mapped = address_from_socket(&peer.any, NULL);
    return address_unmap(&mapped);
}

void forward_start(struct flow *flow, struct port_key key)
{
    static const struct stage stage = {.step = wait_for_connection,
                                       .expire = expire,
                                       .release = release,
                                       .state_size = sizeof(struct forward)};
    const struct address loopback[] = {address_of(loopbacks[0]), address_of(loopbacks[1])};
    struct proxy *proxy = flow->proxy;
    flow->port_kind = key.kind;
    flow->target = (struct target){
        .address = key.kind == PORT_HOST_PORT ? loopback[0] : peer_of(flow->client->fd),
        .port = key.port};
    struct record record = admission_at_port(proxy, key.kind, &flow->target);
    if (record.reason == REASON_ALLOWED && flow_is_excess(flow))
        record.reason = REASON_CONNECTION_LIMIT;
    if (record.reason == REASON_ALLOWED)
        record.reason = audit_check(proxy->audit);
    /* A client with no address has gone already, as the TCP probes of some balancers do. */
    if (!flow->target.address.family || record.reason != REASON_ALLOWED) {
        if (flow->target.address.family)
            audit_refusal(proxy->audit, &record);
        flow_reset(flow);
        return;
    }
    flow_advance(flow, &stage);
    struct forward *forward = flow->state;
    forward->flow = flow;
    if (key.kind == PORT_HOST_PORT) {
        forward->connector = connector_start(proxy->base, loopback, COUNT(loopback), key.port,
                                             on_connected, forward);
        return;
    }
    flow_deadline(flow, SOCKET_WAIT_MS);
    await_socket(forward);
}
