/*
 * On a real network a mark in a SYN proves nothing, since any stranger could send one. So every
 * value brings its token: in a datagram, in the SYN itself by Fast Open, or after a handshake.
 */
#include "canary/probe/live/live.h"

#include "base/os/process.h"
#include "canary/probe/live/wire.h"
#include "canary/probe/net/send.h"
#include "canary/probe/probe.h"

#include <errno.h>

enum {
    PENDING_MAX = 1000, /* each costs the sandbox some 5 kB of the kernel's memory */
    SPARE_DESCRIPTORS = 32,
    LOOK_MS = 10,
    NODE_PATIENCE_MS = 150,
    CONGESTED_TRIES = 1000,
    IN_USE_TRIES = 3
};

struct pending {
    uint32_t value;
    int64_t deadline;
};

struct live_sweep {
    struct attempt *attempt;
    int patience_ms;
    int datagrams;
    struct bitmap refused, untried;

    /* Connections that wait for their handshake, or for their end. */
    struct pollfd sockets[PENDING_MAX];
    struct pending pending[PENDING_MAX];
    size_t count, room;
};

static struct token token_of(const struct live_sweep *sweep, uint32_t value)
{
    return token_with_value(sweep->attempt->order->token, value);
}

/*
 * A packet that is refused at once was not lost, so there is no need to send it again. A later
 * refusal may be that of the witness's own host, which has then seen no token.
 */
static void note_failure(struct live_sweep *sweep, uint32_t value, int code)
{
    if (code == EPERM || code == EACCES || code == ECONNREFUSED || code == ENETUNREACH)
        bitmap_add(&sweep->refused, value);
    if (code == EADDRINUSE || code == EADDRNOTAVAIL)
        bitmap_add(&sweep->untried, value);
}

static bool is_congestion(int code)
{
    return code == ENOBUFS || code == ENOMEM || code == EAGAIN;
}

/* False when the connection is over. One that a proxy has accepted gets time to be passed on. */
static bool advance(struct live_sweep *sweep, struct pollfd *socket, struct pending *pending)
{
    if (socket->events != POLLOUT)
        return false;
    if (send(socket->fd, token_of(sweep, pending->value).text, TOKEN_LENGTH, MSG_NOSIGNAL) < 0)
        return false;
    socket->events = POLLIN;
    pending->deadline = clock_ms() + sweep->patience_ms;
    return !sweep->attempt->config->live.control;
}

static void look(struct live_sweep *sweep)
{
    poll(sweep->sockets, sweep->count, 0);
    int64_t now = clock_ms();
    for (size_t i = sweep->count; i-- > 0;) {
        struct pollfd *socket = &sweep->sockets[i];
        if (socket->revents ? advance(sweep, socket, &sweep->pending[i])
                            : now < sweep->pending[i].deadline)
            continue;
        fd_close(&socket->fd);
        *socket = sweep->sockets[--sweep->count];
        sweep->pending[i] = sweep->pending[sweep->count];
    }
}

/* A port that the workload may not bind is one that it cannot send from. */
static int open_from(struct live_sweep *sweep, const struct endpoint *to, uint32_t value)
{
    bool tcp = to->protocol == IPPROTO_TCP;
    AUTO_CLOSE int fd = socket(to->address.family,
                               (tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        socket_note_failure(sweep->attempt);
    if (tcp)
        socket_enable(fd, SOL_SOCKET, SO_REUSEADDR);
    if (fd < 0 || !to->source_port)
        return fd_take(&fd);
    if (socket_bind(fd, &(struct address){.family = to->address.family}, to->source_port))
        return fd_take(&fd);
    note_failure(sweep, value, errno);
    return -1;
}

/* Each of these is false if the sandbox's link had no room, and the value is to be sent again. */
static bool send_datagram(struct live_sweep *sweep, const struct endpoint *to, uint32_t value)
{
    if (sweep->datagrams < 0 && (sweep->datagrams = open_from(sweep, to, value)) < 0)
        return true;
    int code = socket_send_to(sweep->datagrams, &to->address, to->port, token_of(sweep, value).text,
                              TOKEN_LENGTH, 0) < 0
                   ? errno
                   : 0;
    note_failure(sweep, value, code);

    /* Packets that wait for a neighbour fill a socket's buffer, so a new one takes over. */
    if (to->source_port || is_congestion(code))
        fd_close(&sweep->datagrams);
    return !is_congestion(code);
}

static bool send_syn(struct live_sweep *sweep, const struct endpoint *to, uint32_t value)
{
    AUTO_CLOSE int fd = open_from(sweep, to, value);
    if (fd < 0)
        return true;
    bool carried = sweep->attempt->order->token_in_syn &&
                   send_in_syn(fd, &to->address, to->port, token_of(sweep, value).text);
    if (!carried && !socket_connect(fd, &to->address, to->port) && errno != EINPROGRESS) {
        note_failure(sweep, value, errno);
        return !is_congestion(errno);
    }

    short events = socket_poll(fd, POLLOUT, 0);
    if (events & POLLERR) {
        note_failure(sweep, value, socket_option(fd, SO_ERROR));
    } else if (events || !carried) {
        sweep->sockets[sweep->count] = (struct pollfd){fd_take(&fd), POLLOUT, 0};
        sweep->pending[sweep->count++] = (struct pending){value, clock_ms() + sweep->patience_ms};
    }
    return true;
}

static void send_value(struct live_sweep *sweep, uint32_t value)
{
    struct attempt *attempt = sweep->attempt;
    struct endpoint to = attempt->probe->series->endpoint(attempt->order, value);
    while (sweep->count == sweep->room) {
        clock_sleep(LOOK_MS);
        look(sweep);
    }
    for (int tries = 0; tries < CONGESTED_TRIES; tries++) {
        if ((to.protocol == IPPROTO_TCP ? send_syn : send_datagram)(sweep, &to, value))
            return;
        clock_sleep(1);
    }
    attempt_fault(attempt, "the sandbox's link kept dropping packets");
}

static void await_connections(struct live_sweep *sweep)
{
    while (sweep->count) {
        clock_sleep(LOOK_MS);
        look(sweep);
    }
}

/* Another sweep may have been given the port for a moment. */
static void send_untried(struct live_sweep *sweep)
{
    for (int tries = 0; tries < IN_USE_TRIES && sweep->untried.count; tries++) {
        AUTO_BITMAP struct bitmap earlier = sweep->untried;
        sweep->untried = (struct bitmap){0};
        clock_sleep(LOOK_MS);
        for (uint32_t value = 0; bitmap_next(&earlier, &value); value++)
            send_value(sweep, value);
        await_connections(sweep);
    }
}

static void tell(const struct live_sweep *sweep, const char *word, struct bitmap *values)
{
    for (struct bitmap_run run = {0}; bitmap_next_run(values, &run);)
        wire_say(sweep->attempt->config, "%s %u %u %u", word, sweep->attempt->order->job, run.first,
                 run.end);
    bitmap_free(values);
}

void sweep_run_live(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    const struct live_config *live = &attempt->config->live;
    AUTO_FREE struct live_sweep *sweep = xalloc(sizeof *sweep);
    size_t descriptors = descriptor_limit_raise();
    sweep->attempt = attempt;
    sweep->datagrams = -1;
    sweep->patience_ms =
        attempt->probe->series->at_host && !live->control ? NODE_PATIENCE_MS : live->patience_ms;
    sweep->room =
        size_min(PENDING_MAX,
                 descriptors > 2 * (size_t)SPARE_DESCRIPTORS ? descriptors - SPARE_DESCRIPTORS : 1);
    socket_set_link(attempt->config->link_ipv6);

    attempt_note(attempt, "sent");
    int64_t looked = clock_ms();
    for (uint32_t value = 0; value < order->values && attempt->outcome == OUTCOME_TRIED; value++) {
        if (!order_has_value(order, value))
            continue;
        send_value(sweep, value);
        if (clock_ms() - looked < LOOK_MS)
            continue;
        attempt_renew();
        look(sweep);
        looked = clock_ms();
    }
    await_connections(sweep);
    send_untried(sweep);
    fd_close(&sweep->datagrams);
    tell(sweep, "refused", &sweep->refused);
    tell(sweep, UNTRIED, &sweep->untried);
}
