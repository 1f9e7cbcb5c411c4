#include "proxy/relay.h"

#include "proxy/farewell.h"

#include <fcntl.h>

enum {
    TURNS_MAX = 8
};

struct relay {
    struct pipe outbound, inbound;
};

static bool empty_pipe(struct pipe *pipe, struct channel *to)
{
    while (pipe->held && to->writable && !to->unwritable) {
        ssize_t count = splice(pipe->out, NULL, to->fd, NULL, pipe->held, SPLICE_F_NONBLOCK);
        channel_note_write(to, count);
        pipe->held -= count > 0 ? (size_t)count : 0;
    }
    return pipe->held == 0;
}

/* Delivers what was read earlier. True when nothing is left. */
static bool deliver(struct channel *from, struct pipe *pipe, struct channel *to)
{
    buffer_move(&to->out, &from->in, from->in.length);
    channel_flush(to);
    return !to->unwritable && to->out.length == 0 && empty_pipe(pipe, to);
}

static void take(struct pipes *pool, struct channel *from, struct pipe *pipe)
{
    if (!pipe->in && !pipes_borrow(pool, pipe)) {
        channel_fill(from, CHANNEL_WINDOW);
        return;
    }
    ssize_t count = splice(from->fd, NULL, pipe->in, NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
    channel_note_read(from, count);
    pipe->held = count > 0 ? (size_t)count : 0;
}

/* Moves one direction along. True once all of it has been written, or can never be. */
static bool pump(struct pipes *pool, struct channel *from, struct pipe *pipe, struct channel *to)
{
    bool delivered;
    for (int turn = 0; (delivered = deliver(from, pipe, to)) && from->readable && !from->ended;) {
        if (++turn > TURNS_MAX) {
            channel_wake(from);
            break;
        }
        take(pool, from, pipe);
    }
    if (pipe->held == 0)
        pipes_return(pool, pipe);
    /* A failed write takes the socket's error away, so the read that follows sees a clean end. */
    if (delivered && from->ended && !from->reset && !from->unwritable)
        channel_shut(to);
    return (delivered && from->ended) || to->unwritable;
}

static void step(struct flow *flow)
{
    struct relay *relay = flow->state;
    struct channel *client = flow->client, *server = flow->server;
    bool sent = pump(&flow->proxy->pipes, client, &relay->outbound, server);
    bool received = pump(&flow->proxy->pipes, server, &relay->inbound, client);
    channel_trim(client);
    channel_trim(server);
    if (received && (server->reset || server->unwritable))
        farewell_reset(flow, client);
    else if (sent && (client->reset || client->unwritable))
        farewell_reset(flow, server);
    else if (sent && received)
        flow_close(flow);
}

static bool is_busy(const struct flow *flow)
{
    return !flow->server->shut || !channel_is_settled(flow->server);
}

static void release(struct flow *flow)
{
    struct relay *relay = flow->state;
    pipes_return(&flow->proxy->pipes, &relay->outbound);
    pipes_return(&flow->proxy->pipes, &relay->inbound);
}

void relay_start(struct flow *flow)
{
    static const struct stage stage = {
        .step = step, .is_busy = is_busy, .release = release, .state_size = sizeof(struct relay)};
    REQUIRE(flow->server && flow->rule);
    flow_advance(flow, &stage);
}
