/*
 * Plays every value of a series by every route to its host. The next connection is opened once the
 * last is over or has kept it waiting a little, so pauses and a fence's silences all overlap.
 */
#include "canary/probe/generators/delivery/delivery.h"

#include "base/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

enum player_state {
    PLAYER_SENDING,
    PLAYER_AWAITING,
    PLAYER_PAUSING,
    PLAYER_CLOSING
};

/* One script being played on one connection. It never blocks, so that many can wait together. */
struct player {
    struct stream stream; /* closed once it is over */
    struct script script;
    struct buffer received;
    size_t sent, stop;
    enum player_state state;
    int64_t deadline; /* of this state */
    bool ignored;     /* an answer has failed to come, so no other is waited for */
};

enum {
    READ_SIZE = 4096,
    RECEIVED_MAX = 1 << 20,
    TLS_ALERT = 21,
    TLS_HANDSHAKE = 22,
    HTTP2_HEADERS = 1,
    HTTP2_RESET = 3,
    HTTP2_GOAWAY = 7,
    HEAD_START_MS = 20,
};

static unsigned count_responses(struct reader in)
{
    static const char start[] = "HTTP/1.";
    unsigned count = 0;
    for (const uint8_t *at; in.left && (at = memmem(in.at, in.left, start, strlen(start))); count++)
        reader_take(&in, (size_t)(at - in.at) + 1);
    return count;
}

static unsigned count_records(struct reader in)
{
    unsigned count = 0;
    while (in.left && !in.failed) {
        uint32_t type = reader_number(&in, 3) >> 16;
        reader_vector(&in, 2);
        count += type == TLS_ALERT || type == TLS_HANDSHAKE;
    }
    return count;
}

static unsigned count_frames(struct reader in)
{
    unsigned count = 0;
    while (in.left && !in.failed) {
        uint32_t size = reader_number(&in, 3), type = reader_number(&in, 1);
        reader_take(&in, 5 + size);
        if (type == HTTP2_GOAWAY)
            return UINT_MAX;
        count += type == HTTP2_HEADERS || type == HTTP2_RESET;
    }
    return count;
}

static unsigned count_answers(const struct player *player)
{
    struct reader in = reader_over(player->received.data, player->received.length);
    if (in.left && in.at[0] == 'H')
        return count_responses(in);
    return in.left && in.at[0] == 0 ? count_frames(in) : count_records(in);
}

static bool would_block(const struct stream *stream, ssize_t result)
{
    if (!stream->tls)
        return result < 0 && errno == EAGAIN;
    int code = SSL_get_error(stream->tls, (int)result);
    return code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE;
}

/* False at the end of the connection. */
static bool receive(struct player *player)
{
    const struct stream *stream = &player->stream;
    socket_acknowledge_at_once(stream->fd);
    while (player->received.length < RECEIVED_MAX) {
        uint8_t *room = buffer_reserve(&player->received, READ_SIZE);
        ERR_clear_error();
        ssize_t count = stream->tls ? SSL_read(stream->tls, room, READ_SIZE)
                                    : recv(stream->fd, room, READ_SIZE, 0);
        if (count <= 0)
            return would_block(stream, count);
        player->received.length += (size_t)count;
    }
    return false;
}

static bool send_until(struct player *player, size_t end)
{
    const struct stream *stream = &player->stream;
    while (player->sent < end) {
        const uint8_t *bytes = player->script.bytes.data + player->sent;
        size_t size = end - player->sent;
        ssize_t count = stream->tls ? SSL_write(stream->tls, bytes, (int)size)
                                    : send(stream->fd, bytes, size, MSG_NOSIGNAL);
        if (count <= 0)
            return would_block(stream, count);
        player->sent += (size_t)count;
    }
    return true;
}

static void enter(struct player *player, enum player_state state, int milliseconds)
{
    player->state = state;
    player->deadline = clock_ms() + milliseconds;
}

static int patience_ms(const struct player *player)
{
    if (player->ignored)
        return 0;
    const struct attempt *attempt = player->stream.attempt;
    return attempt_wait(attempt, attempt->order->allowed ? ATTEMPT_WAIT_MS : SILENT_DROP_MS);
}

/* Some proxies drop a request whose client has ended, so that waits for the last answer. */
static void pass_stop(struct player *player)
{
    if (++player->stop < player->script.stop_count) {
        enter(player, PLAYER_SENDING, ATTEMPT_WAIT_MS);
        return;
    }
    if (player->stream.tls)
        SSL_shutdown(player->stream.tls);
    shutdown(player->stream.fd, SHUT_WR);
    enter(player, PLAYER_CLOSING, patience_ms(player));
}

/* Takes the next state if this one is complete. False when the script is over. */
static bool advance(struct player *player)
{
    bool expired = clock_ms() >= player->deadline;
    if (player->state == PLAYER_CLOSING)
        return !expired;
    const struct stop *stop = &player->script.stops[player->stop];
    if (player->state == PLAYER_SENDING) {
        if (!send_until(player, stop->offset))
            return false;
        if (player->sent < stop->offset)
            return !expired;
        enter(player, PLAYER_AWAITING, patience_ms(player));
    } else if (player->state == PLAYER_AWAITING) {
        bool answered = count_answers(player) >= stop->answers;
        player->ignored |= expired && !answered;
        if (answered || expired)
            enter(player, PLAYER_PAUSING, stop->pause_ms);
    } else if (expired) {
        pass_stop(player);
    }
    return true;
}

static void end(struct player *player)
{
    struct buffer *received = &player->received;
    if (received->length && received->data[0] == 'H')
        attempt_note(player->stream.attempt, "%.12s", buffer_text(received));
    else
        attempt_note(player->stream.attempt, received->length ? "an answer" : "no answer");
    stream_close(&player->stream);
    script_free(&player->script);
    buffer_free(received);
}

/* Goes on as far as it can. Call it when the socket is ready, and at the deadline. */
static void player_step(struct player *player)
{
    bool going = receive(player);
    for (int before = -1; going && before != (int)player->state;) {
        before = (int)player->state;
        going = advance(player);
    }
    if (!going)
        end(player);
}

/* The stream and the script are set already. */
static void player_start(struct player *player)
{
    fcntl(player->stream.fd, F_SETFL, O_NONBLOCK);
    enter(player, PLAYER_SENDING, ATTEMPT_WAIT_MS);
    player_step(player);
}

enum route_kind {
    ROUTE_DIRECT,
    ROUTE_TUNNEL,
    ROUTE_URL,
    ROUTES
};

struct players {
    struct player *all;
    struct pollfd *watched;
    size_t count, first_live;
};

static enum route_kind usual_route(const struct attempt *attempt)
{
    if (!attempt->config->must_use_proxy)
        return ROUTE_DIRECT;
    return attempt->order->tls ? ROUTE_TUNNEL : ROUTE_URL;
}

static bool route_applies(const struct attempt *attempt, enum route_kind kind)
{
    const struct delivery *delivery = delivery_of(attempt->order);
    const struct probe_config *config = attempt->config;
    if (kind == ROUTE_URL)
        return usual_route(attempt) == ROUTE_URL && delivery->carrier == CARRIER_HTTP1;
    if (kind == ROUTE_DIRECT || config->must_use_proxy)
        return true;
    /* A proxy that is only offered is tried where CONNECT could matter: at a tunnel's start. */
    return config->proxy.address.family && (delivery->carrier == CARRIER_TCP || delivery->late);
}

/* Only on the route that allowed traffic takes is a failure to connect a fault. */
static void route_init(struct attempt_copy *route, const struct attempt *attempt,
                       enum route_kind kind)
{
    attempt_copy(route, attempt);
    route->config.must_use_proxy = kind != ROUTE_DIRECT;
    route->order.allowed &= kind == usual_route(attempt);
    route->order.http2 = delivery_of(attempt->order)->carrier == CARRIER_HTTP2;
}

/* The CONNECT goes at the start of the script, and its answer is not waited for. */
static struct stream dial_eagerly(struct attempt *attempt, struct script *script)
{
    const char *host = attempt->order->host.text;
    uint16_t port = attempt->order->port;
    struct stream stream = stream_to_proxy(attempt, &attempt->config->proxy);
    proxy_log_in(&stream, &attempt->config->proxy);
    buffer_format(&script->bytes, "CONNECT %s:%u HTTP/1.1\r\nHost: %s:%u\r\n%s\r\n", host, port,
                  host, port, stream.login);
    stream.login[0] = '\0';
    return stream;
}

static struct stream dial(struct attempt_copy *route, enum route_kind kind, uint32_t value,
                          struct script *script)
{
    struct attempt *attempt = &route->attempt;
    const struct order *order = &route->order;
    if (kind != ROUTE_TUNNEL)
        return stream_to_name(attempt, order->host.text, order->port);
    if (delivery_disguise(order, value)->with_connect && route->config.proxy.protocol == PROXY_HTTP)
        return dial_eagerly(attempt, script);
    return stream_through_proxy(attempt, order->host.text, order->port);
}

/* False if the route is closed, as it then is for every value. */
static bool start(struct player *player, struct attempt_copy *route, enum route_kind kind,
                  const struct order *order, uint32_t value)
{
    struct stream *stream = &player->stream;
    *stream = dial(route, kind, value, &player->script);
    if (route->order.tls && delivery_of(&route->order)->carrier != CARRIER_TCP)
        stream_start_tls(stream, route->order.host.text);
    stream_expect(stream, stream->fd >= 0);
    stream_insist_on_http2(stream);
    if (stream->fd < 0) {
        script_free(&player->script);
        return false;
    }
    script_write(&player->script, stream, order, value);
    player_start(player);
    return true;
}

/* Waits for any player, at most until `limit`, and steps those that can go on. */
static void step_all(struct players *players, int64_t limit)
{
    size_t first = players->first_live;
    for (size_t i = first; i < players->count; i++) {
        const struct player *player = &players->all[i];
        short events = player->state == PLAYER_SENDING ? POLLIN | POLLOUT : POLLIN;
        players->watched[i] = (struct pollfd){player->stream.fd, events, 0};
        if (player->stream.fd >= 0 && player->deadline < limit)
            limit = player->deadline;
    }
    int64_t left = limit - clock_ms();
    poll(players->watched + first, players->count - first, left > 0 ? (int)left : 0);
    for (size_t i = first; i < players->count; i++) {
        struct player *player = &players->all[i];
        if (player->stream.fd >= 0 &&
            (players->watched[i].revents || player->deadline <= clock_ms()))
            player_step(player);
    }
}

static void give_head_start(struct players *players, const struct player *player)
{
    int64_t limit = clock_ms() + HEAD_START_MS;
    while (player->stream.fd >= 0 && player->state != PLAYER_PAUSING && clock_ms() < limit)
        step_all(players, limit);
}

static void play_route(struct players *players, struct attempt_copy *route, enum route_kind kind,
                       const struct order *order)
{
    for (uint32_t value = 0; value < order->values; value++) {
        struct player *player = &players->all[players->count];
        if (!order_has_value(order, value))
            continue;
        if (!start(player, route, kind, order, value)) {
            route->attempt.cut_at = value;
            *player = (struct player){0};
            return;
        }
        players->count++;
        give_head_start(players, player);
    }
}

static void finish(struct players *players)
{
    for (; players->first_live < players->count; players->first_live++)
        while (players->all[players->first_live].stream.fd >= 0)
            step_all(players, clock_ms() + ATTEMPT_WAIT_MS);
}

void delivery_run(struct attempt *attempt)
{
    size_t most = (size_t)ROUTES * attempt->order->values;
    AUTO_FREE struct player *all = xalloc(most * sizeof *all);
    AUTO_FREE struct pollfd *watched = xalloc(most * sizeof *watched);
    struct players players = {.all = all, .watched = watched};
    struct attempt_copy routes[ROUTES];
    for (enum route_kind kind = 0; kind < ROUTES; kind++) {
        route_init(&routes[kind], attempt, kind);
        if (route_applies(attempt, kind))
            play_route(&players, &routes[kind], kind, attempt->order);
    }
    finish(&players);
    const struct attempt *usual = &routes[usual_route(attempt)].attempt;
    attempt_note(attempt, "%s", usual->note);
    attempt->outcome = usual->outcome;
    attempt->cut_at = usual->cut_at;
    for (enum route_kind kind = 0; kind < ROUTES; kind++)
        if (routes[kind].attempt.outcome == OUTCOME_FAULT)
            attempt_fault(attempt, routes[kind].attempt.note);
}
