#include "proxy/relay.h"

#include "proxy/farewell.h"
#include "proxy/inspect/redact.h"

#include <fcntl.h>

enum {
    TURNS_MAX = 8
};

struct direction {
    struct pipe pipe;
    struct redactor redactor;
    bool finished; /* all of it has been written, or can never be */
};

struct relay {
    struct direction outbound, inbound;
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
static bool deliver(struct channel *from, struct direction *direction, struct channel *to)
{
    redact_stream(&direction->redactor, &from->in);
    if (from->ended)
        redact_finish(&direction->redactor, &from->in);
    buffer_move(&to->out, &from->in, from->in.length);
    channel_flush(to);
    return !to->unwritable && to->out.length == 0 && empty_pipe(&direction->pipe, to);
}

/* Reads the next part, and gives its size. */
static size_t take(struct flow *flow, struct channel *from, struct direction *direction)
{
    struct pipe *pipe = &direction->pipe;
    if (from->tls || direction->redactor.secret ||
        (!pipe->in && !pipes_borrow(&flow->proxy->pipes, pipe))) {
        channel_fill(from, CHANNEL_WINDOW);
        return from->in.length;
    }
    ssize_t count = splice(from->fd, NULL, pipe->in, NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
    channel_note_read(from, count);
    return pipe->held = count > 0 ? (size_t)count : 0;
}

/* Moves one direction along. False if that ended the flow. */
static bool pump(struct flow *flow, struct channel *from, struct direction *direction,
                 struct channel *to)
{
    bool delivered;
    for (int turn = 0;
         (delivered = deliver(from, direction, to)) && from->readable && !from->ended;) {
        if (++turn > TURNS_MAX) {
            channel_wake(from);
            break;
        }
        size_t size = take(flow, from, direction);
        if (from == flow->client && !flow_spend(flow, size))
            return false;
    }
    if (direction->pipe.held == 0)
        pipes_return(&flow->proxy->pipes, &direction->pipe);
    /* A failed write takes the socket's error away, so the read that follows sees a clean end. */
    if (delivered && from->ended && !from->reset && !from->unwritable)
        channel_shut(to);
    direction->finished = (delivered && from->ended) || to->unwritable;
    return true;
}

static void step(struct flow *flow)
{
    struct relay *relay = flow->state;
    struct channel *client = flow->client, *server = flow->server;
    /* Under an inspected rule, only a WebSocket comes here. A reload moves its secret. */
    relay->inbound.redactor.secret =
        flow->rule ? flow->proxy->secrets->by_rule[flow->rule->index] : NULL;
    if (!pump(flow, client, &relay->outbound, server) ||
        !pump(flow, server, &relay->inbound, client))
        return;
    channel_trim(client);
    channel_trim(server);
    if (relay->inbound.finished && (server->reset || server->unwritable))
        farewell_reset(flow, client);
    else if (relay->outbound.finished && (client->reset || client->unwritable))
        farewell_reset(flow, server);
    else if (relay->outbound.finished && relay->inbound.finished)
        flow_close(flow);
}

static bool is_busy(const struct flow *flow)
{
    return !flow->server->shut || !channel_is_settled(flow->server);
}

static void release(struct flow *flow)
{
    struct relay *relay = flow->state;
    pipes_return(&flow->proxy->pipes, &relay->outbound.pipe);
    pipes_return(&flow->proxy->pipes, &relay->inbound.pipe);
    buffer_free(&relay->inbound.redactor.held);
}

void relay_start(struct flow *flow)
{
    static const struct stage stage = {
        .step = step, .is_busy = is_busy, .release = release, .state_size = sizeof(struct relay)};
    REQUIRE(flow->server && (flow->rule || flow->door) && !flow->server->tls == !flow->client->tls);
    if (!flow_spend(flow, flow->client->in.length))
        return;
    flow_advance(flow, &stage);
    struct relay *relay = flow->state;
    relay->inbound.redactor.framing = FRAMING_WEBSOCKET;
}
