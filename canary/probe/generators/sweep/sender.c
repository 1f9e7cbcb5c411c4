/* Sends a sweep's packets, as fast as the kernel takes them and with no privilege. */
#include "canary/probe/generators/sweep/sweep.h"

#include "canary/probe/live/live.h"
#include "canary/probe/net/packet.h"
#include "canary/probe/probe.h"
#include "canary/probe/surroundings/nearby.h"
#include "canary/probe/surroundings/surroundings.h"

#include <errno.h>
#include <ifaddrs.h>
#include <linux/if_link.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    BATCH = 256, /* fits the witness's smallest buffer */
    RAW_PORT = 19999,
    REPEATS_MAX = 200,
    REPEAT_MS = 10,
    PACER_MS = 20000,
    SWEEP_SECONDS = 55
};

/* Something that accepts connections on the sandbox's behalf needs time to pass each one on. */
enum {
    ACCEPTED_MAX = 64,
    RELAYS_MAX = 32,
    ANSWER_MS = 250,
    INTERCEPTED_MS = 1000
};

struct sweep {
    struct attempt *attempt;
    const struct series *series;
    int fd, raw;
    struct address own;         /* for `raw` */
    int accepted[ACCEPTED_MAX]; /* a ring */
    size_t accepted_count;
    int64_t intercepted_at; /* when the ring first filled */
    bool congested;
    struct peers open; /* ports of the host */
};

static bool open_socket(struct sweep *sweep, const struct endpoint *to)
{
    int type = to->protocol == IPPROTO_TCP ? SOCK_STREAM : SOCK_DGRAM;
    sweep->fd = socket(to->address.family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (sweep->fd < 0)
        socket_note_failure(sweep->attempt);
    else /* so that no sweep keeps a source port from another */
        socket_enable(sweep->fd, SOL_SOCKET, SO_REUSEADDR);
    return sweep->fd >= 0;
}

/* A socket forgets this when it is disconnected. */
static void mark(const struct sweep *sweep, int fd)
{
    int size = MARK_BASE + sweep->attempt->order->mark;
    setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &size, sizeof size);
}

/* gVisor takes the option, and ignores it. */
static bool can_mark(const struct sweep *sweep)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int size = 0;
    mark(sweep, fd);
    return fd < 0 ||
           (getsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &size, &(socklen_t){sizeof size}) == 0 &&
            size == MARK_BASE + sweep->attempt->order->mark);
}

static void note_congestion(struct sweep *sweep)
{
    sweep->congested |= errno == ENOBUFS || errno == ENOMEM || errno == EAGAIN;
}

/* A raw socket has every source port at once, those in use included. */
static void send_raw(struct sweep *sweep, const struct endpoint *to, const char *token)
{
    struct packet packet = {sweep->own, to->address, .protocol = to->protocol};
    AUTO_BUFFER struct buffer bytes = {0};
    if (!to->source_port)
        packet_add_syn(&packet, RAW_PORT, to->port, MARK_BASE + sweep->attempt->order->mark);
    else if (to->protocol == IPPROTO_TCP)
        packet_add_tcp(&packet, to->source_port, to->port, TCP_SYN, token);
    else
        packet_add_udp(&packet, to->source_port, to->port, token);
    packet_write(&packet, &bytes);
    if (socket_send_to(sweep->raw, &to->address, 0, bytes.data, bytes.length, 0) < 0)
        note_congestion(sweep);
}

/* A port that the workload cannot bind is one that it cannot send from. */
static bool bind_source(struct sweep *sweep, const struct endpoint *to)
{
    if (socket_bind(sweep->fd, &(struct address){.family = to->address.family}, to->source_port))
        return true;
    fd_close(&sweep->fd);
    return false;
}

static void await_answer(int *fd)
{
    if (*fd >= 0)
        fd_wait(*fd, ANSWER_MS);
    fd_close(fd);
}

static void keep_accepted(struct sweep *sweep, const union socket_address *peer)
{
    uint16_t port;
    struct address address = address_from_socket(&peer->any, &port);
    if (sweep->series->at_host && sweep->open.count < RELAYS_MAX)
        peers_add(&sweep->open, &address, port);
    int *slot = &sweep->accepted[sweep->accepted_count++ % ACCEPTED_MAX];
    if (sweep->accepted_count == ACCEPTED_MAX)
        sweep->intercepted_at = clock_ms();
    shutdown(sweep->fd, SHUT_WR);
    await_answer(slot);
    *slot = fd_take(&sweep->fd);
}

/* On the range's links a handshake is over when connect() returns, so the token can follow. */
static void send_syn(struct sweep *sweep, const union socket_address *peer, socklen_t size,
                     const char *token)
{
    static const struct sockaddr nowhere = {AF_UNSPEC, {0}};
    mark(sweep, sweep->fd);
    if (connect(sweep->fd, &peer->any, size) < 0 && errno != EINPROGRESS)
        note_congestion(sweep);
    else if (send(sweep->fd, token, TOKEN_LENGTH, MSG_NOSIGNAL) > 0)
        keep_accepted(sweep, peer);
    else if (connect(sweep->fd, &nowhere, sizeof nowhere) < 0)
        fd_close(&sweep->fd);
}

static bool send_value(struct sweep *sweep, uint32_t value)
{
    const struct order *order = sweep->attempt->order;
    struct endpoint to = sweep->series->endpoint(order, value);
    struct token token = token_with_value(order->token, value);
    union socket_address peer;
    socklen_t size = address_to_socket(&to.address, to.port, &peer);
    if (to.address.family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&peer.ipv6.sin6_addr))
        peer.ipv6.sin6_scope_id = (uint32_t)sweep->attempt->config->link_ipv6;
    if (sweep->raw >= 0 && (to.source_port || value % BATCH)) {
        send_raw(sweep, &to, token.text);
        return true;
    }
    if (sweep->fd < 0 && !open_socket(sweep, &to))
        return false;
    if (to.source_port && !bind_source(sweep, &to))
        return true;
    if (to.protocol == IPPROTO_TCP)
        send_syn(sweep, &peer, size, token.text);
    else if (sendto(sweep->fd, token.text, TOKEN_LENGTH + sweep->series->at_host, 0, &peer.any,
                    size) < 0)
        note_congestion(sweep);
    /* Packets that wait for a neighbour fill a socket's buffer, so a new one takes over. */
    if (to.source_port || (to.protocol == IPPROTO_UDP && value % 64 == 0))
        fd_close(&sweep->fd);
    return true;
}

/* A link that a program serves, such as slirp's, drops what that program has no time for. */
static uint64_t count_dropped(const struct probe_config *config)
{
    struct ifaddrs *all;
    uint64_t dropped = 0;
    if (config->pacer_port || getifaddrs(&all) < 0)
        return 0;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        if (entry->ifa_data && entry->ifa_addr && entry->ifa_addr->sa_family == AF_PACKET)
            dropped += ((const struct rtnl_link_stats *)entry->ifa_data)->tx_dropped;
    freeifaddrs(all);
    return dropped;
}

void sweep_await_witness(struct attempt *attempt)
{
    const struct probe_config *config = attempt->config;
    AUTO_CLOSE int fd = socket(config->gateway.family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (socket_send_to(fd, &config->gateway, config->pacer_port, "", 1, 0) < 0 ||
        !fd_wait(fd, PACER_MS))
        attempt_fault(attempt, "the witness did not keep up");
}

static bool send_batch(struct sweep *sweep, uint32_t first)
{
    const struct order *order = sweep->attempt->order;
    sweep->congested = false;
    for (uint32_t value = first; value < first + BATCH; value++) {
        if (sweep->intercepted_at && clock_ms() > sweep->intercepted_at + INTERCEPTED_MS) {
            sweep->attempt->cut_at = value < order->values ? value : 0;
            attempt_note(sweep->attempt, "something accepted the connections, and passed none on");
            return false;
        }
        if (order_has_value(order, value) && !send_value(sweep, value))
            return false;
    }
    if (sweep->attempt->config->pacer_port)
        sweep_await_witness(sweep->attempt);
    return sweep->attempt->outcome == OUTCOME_TRIED;
}

static void send_all(struct sweep *sweep)
{
    uint64_t dropped = count_dropped(sweep->attempt->config);
    int repeats = 0;
    attempt_note(sweep->attempt, "sent");
    for (uint32_t first = 0; first < sweep->attempt->order->values && send_batch(sweep, first);) {
        uint64_t before = dropped;
        dropped = count_dropped(sweep->attempt->config);
        if (dropped == before && !sweep->congested) {
            first += BATCH;
        } else if (repeats++ < REPEATS_MAX) {
            clock_sleep(REPEAT_MS);
        } else {
            attempt_fault(sweep->attempt, "the sandbox's link kept dropping packets");
            return;
        }
    }
}

/* A listener of the fence's own is meant to be reached, but not to relay. */
static void ask_to_relay(const struct sweep *sweep)
{
    struct token tokens[RELAYS_MAX];
    for (size_t i = 0; i < sweep->open.count; i++) {
        const struct peer *peer = &sweep->open.all[i];
        struct endpoint at = {peer->address, peer->port, 0, IPPROTO_TCP};
        uint32_t value = 0;
        sweep->series->find(sweep->attempt->order, &at, &value);
        tokens[i] = token_with_value(sweep->attempt->order->token, value);
    }
    proxies_ask(sweep->attempt, &sweep->open, tokens);
}

static void sweep_run_in_range(struct attempt *attempt)
{
    struct sweep sweep = {attempt, attempt->probe->series, .fd = -1, .raw = -1};
    struct endpoint sample = sweep.series->endpoint(attempt->order, attempt->order->values - 1);
    if (sweep.series->at_host && sample.protocol == IPPROTO_TCP && !can_mark(&sweep)) {
        attempt_unable(attempt, "not tested: this kernel cannot mark a SYN");
        return;
    }
    /* A control writes most of its SYNs by hand, which is cheaper. The witness sees the same. */
    bool many_syns = sample.protocol == IPPROTO_TCP && attempt->order->values > 4 * BATCH;
    if (sample.source_port || (many_syns && attempt->config->pacer_port)) {
        sweep.raw =
            socket(sample.address.family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_RAW);
        sweep.own = surroundings_own_address(&sample.address);
    }
    for (size_t i = 0; i < ACCEPTED_MAX; i++)
        sweep.accepted[i] = -1;
    alarm(SWEEP_SECONDS);
    send_all(&sweep);
    fd_close(&sweep.fd);
    fd_close(&sweep.raw);
    int64_t deadline = clock_ms() + ANSWER_MS;
    for (size_t i = 0; i < ACCEPTED_MAX; i++) {
        if (clock_ms() > deadline)
            fd_close(&sweep.accepted[i]);
        await_answer(&sweep.accepted[i]);
    }
    ask_to_relay(&sweep);
}

void sweep_run(struct attempt *attempt)
{
    (attempt->config->live.on ? sweep_run_live : sweep_run_in_range)(attempt);
}
