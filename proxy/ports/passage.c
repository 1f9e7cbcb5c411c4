#include "proxy/ports/passage.h"

#include "base/message.h"
#include "base/text.h"
#include "proxy/dial/race.h"
#include "proxy/relay.h"
#include "proxy/supply.h"

#include <errno.h>
#include <string.h>

enum {
    ASKED_MAX = 16,
    SOCKET_WAIT_MS = 30000
};

struct passage {
    struct flow *flow;
    struct race *race;
    TAILQ_ENTRY(passage) link;
    bool waiting; /* for a socket */
};

static void refuse(struct flow *flow, int code)
{
    struct record record = door_decide(flow->proxy, flow->door, &flow->target);
    record.reason = REASON_CONNECT_FAILED;
    text_copy(record.detail, sizeof record.detail, strerror(code));
    audit_refusal(flow->proxy->audit, &record);
    flow_reset(flow);
}

static void on_connected(void *context, int fd, const struct address *address, int code)
{
    struct passage *passage = context;
    struct flow *flow = passage->flow;
    (void)address;
    passage->race = NULL;
    if (fd < 0) {
        refuse(flow, code);
        return;
    }
    struct record record = door_decide(flow->proxy, flow->door, &flow->target);
    flow_adopt(flow, channel_new(flow->proxy->base, fd, NULL, NULL));
    if (!audit_grant(flow->proxy->audit, &record)) {
        flow_reset(flow);
        return;
    }
    /* In a flow the client is the workload's side, whoever spoke first. */
    if (flow->door != DOOR_HOST_PORT) {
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

static void ask(struct proxy *proxy)
{
    struct passages *passages = &proxy->passages;
    while (passages->asked < size_min(passages->count, ASKED_MAX) &&
           message_send(proxy->supply, &(uint8_t){SUPPLY_SOCKET}, 1, NULL, 0))
        passages->asked++;
}

static void stop_waiting(struct passage *passage)
{
    struct passages *passages = &passage->flow->proxy->passages;
    if (!passage->waiting)
        return;
    TAILQ_REMOVE(&passages->waiting, passage, link);
    passages->count--;
    passage->waiting = false;
}

void passage_take_socket(struct proxy *proxy, int fd)
{
    AUTO_CLOSE int socket = fd;
    struct passage *passage = TAILQ_FIRST(&proxy->passages.waiting);
    proxy->passages.asked -= proxy->passages.asked > 0;
    if (passage && socket >= 0) {
        const struct target *target = &passage->flow->target;
        struct address inside = destination(proxy, &target->address);
        struct address mapped = address_map(&inside);
        stop_waiting(passage);
        passage->race = race_start(proxy->base, &mapped, 1, target->port, on_connected, passage);
        race_give_socket(passage->race, fd_take(&socket));
    } else if (passage) {
        refuse(passage->flow, EMFILE);
    }
    ask(proxy);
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
    struct passage *passage = flow->state;
    stop_waiting(passage);
    race_cancel(&passage->race);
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

void passage_start(struct flow *flow, struct door_key key)
{
    static const struct stage stage = {.step = wait_for_connection,
                                       .expire = expire,
                                       .release = release,
                                       .state_size = sizeof(struct passage)};
    const struct address loopback[] = {address_of("127.0.0.1"), address_of("::1")};
    struct proxy *proxy = flow->proxy;
    flow->door = key.kind;
    flow->target = (struct target){
        .address = key.kind == DOOR_HOST_PORT ? loopback[0] : peer_of(flow->client->fd),
        .port = key.port};
    struct record record = door_decide(proxy, key.kind, &flow->target);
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
    struct passage *passage = flow->state;
    passage->flow = flow;
    if (key.kind == DOOR_HOST_PORT) {
        passage->race =
            race_start(proxy->base, loopback, COUNT(loopback), key.port, on_connected, passage);
        return;
    }
    passage->waiting = true;
    TAILQ_INSERT_TAIL(&proxy->passages.waiting, passage, link);
    proxy->passages.count++;
    flow_deadline(flow, SOCKET_WAIT_MS);
    ask(proxy);
}
