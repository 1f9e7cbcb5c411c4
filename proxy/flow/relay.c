/*
 * The stage for a connection that has passed every check: a faithful pipe. Bytes move with splice,
 * a slow reader slows the writer, and half-closes and resets are passed on.
 */
#include "proxy/flow/flow.h"

#include "proxy/credential/websocket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    TURNS_MAX = 8,
    COPIED_MAX = 16 << 10,
    STREAM_UNITS = (4 << 20) / COPIED_MAX,
    GATHER_SIZE = 768 << 10,
    GATHER_MS = 2
};

struct direction {
    struct pipe pipe;
    bool bulky;        /* its last read was large enough to be worth a pipe */
    uint16_t streamed; /* since the last pause, in units of COPIED_MAX, up to STREAM_UNITS */
    bool finished;     /* all of it has been written, or can never be */
};

struct relay {
    struct direction outbound, inbound;
    struct websocket *websocket; /* for the inbound direction, if the rule has a secret */
};

static bool empty_pipe(struct pipe *pipe, struct channel *to)
{
    while (pipe->held && to->writable && !to->unwritable) {
        ssize_t count = splice(pipe->out, NULL, to->fd, NULL, pipe->held, SPLICE_F_NONBLOCK);
        channel_note_write(to, count);
        pipe->held -= count > 0 ? (uint32_t)count : 0;
    }
    return pipe->held == 0;
}

/* Delivers what was read earlier. True when nothing is left. */
static bool deliver(struct channel *from, struct direction *direction, struct websocket *websocket,
                    struct channel *to)
{
    if (websocket)
        websocket_redact(websocket, &from->in);
    buffer_move(&to->out, &from->in, from->in.length);
    channel_flush(to);
    return !to->unwritable && to->out.length == 0 && empty_pipe(&direction->pipe, to);
}

static void wake_at(const struct channel *channel, int size)
{
    setsockopt(channel->fd, SOL_SOCKET, SO_RCVLOWAT, &size, sizeof size);
}

/*
 * A long, fast stream would wake the proxy for every packet. So its bytes are left to gather, for
 * GATHER_MS at most.
 */
static void gather(struct flow *flow, const struct channel *from, struct direction *direction,
                   size_t size)
{
    if (direction->streamed < STREAM_UNITS) {
        /* One direction at a time, or the other would keep putting this one's deadline off. */
        direction->streamed = direction->bulky && !flow->timer
                                  ? (uint16_t)(direction->streamed + size / COPIED_MAX)
                                  : 0;
        if (direction->streamed < STREAM_UNITS)
            return;
        wake_at(from, GATHER_SIZE);
    }
    flow_deadline(flow, GATHER_MS);
}

static void stop_gathering(const struct channel *from, struct direction *direction)
{
    if (direction->streamed >= STREAM_UNITS)
        wake_at(from, 1);
    direction->streamed = 0;
}

/* Reads the next part, and gives its size. */
static size_t take(struct flow *flow, struct channel *from, struct direction *direction,
                   bool searched)
{
    struct pipe *pipe = &direction->pipe;
    if (from->tls || searched) {
        channel_fill(from, CHANNEL_WINDOW);
        return from->in.length;
    }
    ssize_t count;
    if (direction->bulky && (pipe->in || pipes_borrow(&flow->proxy->pipes, pipe))) {
        count = splice(from->fd, NULL, pipe->in, NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
        direction->bulky = count >= COPIED_MAX;
        /* splice stops at urgent data as if at the end, and only recv can go past that. */
        if (count > 0 || (count < 0 && errno != EAGAIN))
            channel_note_read(from, count, PIPE_SIZE);
        gather(flow, from, direction, count > 0 ? (size_t)count : 0);
        return pipe->held = count > 0 ? (uint32_t)count : 0;
    }
    uint8_t bytes[COPIED_MAX];
    count = recv(from->fd, bytes, sizeof bytes, 0);
    channel_note_read(from, count, sizeof bytes);
    if (count <= 0)
        return 0;
    direction->bulky = count == COPIED_MAX;
    buffer_add(&from->in, bytes, (size_t)count);
    explicit_bzero(bytes, (size_t)count);
    return (size_t)count;
}

/* Moves one direction along. False if that ended the flow. */
static bool pump(struct flow *flow, struct channel *from, struct direction *direction,
                 struct websocket *websocket, struct channel *to)
{
    bool delivered;
    for (int turn = 0;
         (delivered = deliver(from, direction, websocket, to)) && from->readable && !from->ended;) {
        if (++turn > TURNS_MAX) {
            channel_wake(from);
            break;
        }
        size_t size = take(flow, from, direction, websocket != NULL);
        if (from != flow->client)
            flow_count_received(flow, size);
        else if (!flow_spend(flow, size))
            return false;
    }
    if (direction->pipe.held == 0)
        pipes_return(&flow->proxy->pipes, &direction->pipe);
    /* A failed write takes the socket's error away, so the read that follows sees a clean end. */
    bool whole = delivered && from->ended && !from->reset && !from->unwritable;
    to->shuts_abruptly = from->ended_abruptly;
    /* After the other direction has ended too, the close says the same. */
    if (whole && (to->tls || !from->shut))
        channel_shut(to);
    direction->finished = (delivered && from->ended) || to->unwritable;
    return true;
}

static void step(struct flow *flow)
{
    struct relay *relay = flow->state;
    struct channel *client = flow->client, *server = flow->server;
    if (!pump(flow, client, &relay->outbound, NULL, server) ||
        !pump(flow, server, &relay->inbound, relay->websocket, client))
        return;
    if (relay->websocket && relay->websocket->malformed) {
        flow_record(flow, REASON_BAD_RESPONSE, "http", "it is not a WebSocket's frame");
        linger_reset(flow, client);
        return;
    }
    channel_trim(client);
    channel_trim(server);
    if (relay->inbound.finished && (server->reset || server->unwritable))
        linger_reset(flow, client);
    else if (relay->outbound.finished && (client->reset || client->unwritable))
        linger_reset(flow, server);
    else if (relay->outbound.finished && relay->inbound.finished)
        flow_close(flow);
}

static void expire(struct flow *flow)
{
    struct relay *relay = flow->state;
    stop_gathering(flow->client, &relay->outbound);
    stop_gathering(flow->server, &relay->inbound);
    flow_deadline(flow, 0);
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
    if (relay->websocket)
        websocket_free(relay->websocket);
    free(relay->websocket);
}

void relay_start(struct flow *flow)
{
    static const struct stage stage = {.step = step,
                                       .expire = expire,
                                       .is_busy = is_busy,
                                       .release = release,
                                       .state_size = sizeof(struct relay)};
    REQUIRE(flow->server && (flow->rule || flow->port_kind) &&
            !flow->server->tls == !flow->client->tls);
    flow_begin_traffic(flow);
    if (!flow_spend(flow, flow->client->in.length))
        return;
    flow_count_received(flow, flow->server->in.length);
    flow_advance(flow, &stage);
    struct relay *relay = flow->state;
    /* Under an inspected rule, only a WebSocket comes here. */
    struct credential *credential =
        flow->rule ? ruleset_credential(flow->proxy->ruleset, flow->rule) : NULL;
    if (credential) {
        relay->websocket = xalloc(sizeof *relay->websocket);
        relay->websocket->redactor.credential = credential_hold(credential);
    }
}
