/*
 * A client's hello is checked before it is forwarded. Its later bytes are held until the server
 * has answered, because after a HelloRetryRequest the client sends a second hello, which may name
 * another host. Only a real ServerHello, or a checked second hello, starts the relay.
 */
#include "proxy/tls/stages.h"

#include "proxy/flow/flow.h"
#include "proxy/tls/hello.h"

enum phase {
    FIRST_HELLO,
    DIALLING,
    SERVER_HELLO,
    SECOND_HELLO,
    NOT_TLS
};

/* The largest record that a 16-bit length can describe. */
enum {
    RECORD_ROOM = 5 + 65535
};

struct tunnel {
    enum phase phase;
    size_t hello_size;
};

/* A fatal access_denied alert, which clients print by name. */
static void turn_away(struct flow *flow)
{
    static const uint8_t alert[] = {TLS_ALERT, 3, 3, 0, 2, 2, 49};
    buffer_add(&flow->client->out, alert, sizeof alert);
    linger_close(flow);
}

static void refuse(struct flow *flow, enum reason reason, const char *detail)
{
    flow_record(flow, reason, "tls", detail);
    turn_away(flow);
}

static enum reason judge(const struct flow *flow, const struct client_hello *hello)
{
    if (!hello->has_name)
        return REASON_SNI_MISSING;
    if (!name_equal(&hello->name, &flow->target.name))
        return REASON_SNI_MISMATCH;
    /* An inspected hello goes no further, so its ECH, real or not, can be ignored. */
    return hello->has_ech && !flow->rule->ech_allowed && !rule_is_inspected(flow->rule)
               ? REASON_ECH
               : REASON_ALLOWED;
}

/* The size of the client's hello once it has passed. Otherwise 0, and the flow may have ended. */
static size_t check_hello(struct flow *flow)
{
    struct client_hello hello;
    const struct channel *client = flow->client;
    enum parse result = client_hello_parse(&hello, client->in.data, client->in.length);
    if (result == PARSE_NEED_MORE) {
        if (client->ended)
            flow_close(flow);
        return 0;
    }
    enum reason reason = result == PARSE_DONE ? judge(flow, &hello) : REASON_BAD_HELLO;
    if (reason == REASON_ALLOWED)
        return hello.size;
    refuse(flow, reason, reason == REASON_SNI_MISMATCH ? hello.name.text : NULL);
    return 0;
}

static void forward_hello(struct flow *flow)
{
    struct tunnel *tunnel = flow->state;
    flow_begin_traffic(flow);
    audit_count(flow->proxy->audit, &flow->traffic, tunnel->hello_size, 0);
    buffer_move(&flow->server->out, &flow->client->in, tunnel->hello_size);
    tunnel->phase = SERVER_HELLO;
    channel_wake(flow->client);
}

static void on_dialled(struct flow *flow, const struct record *outcome)
{
    if (outcome->reason == REASON_ALLOWED)
        forward_hello(flow);
    else if (record_is_failure(outcome))
        flow_reset(flow);
    else
        turn_away(flow);
}

static void read_first_hello(struct flow *flow)
{
    struct tunnel *tunnel = flow->state;
    size_t size = check_hello(flow);
    if (size == 0)
        return;
    if (rule_is_inspected(flow->rule)) {
        terminate_start(flow);
        return;
    }
    if (!flow_spend(flow, size))
        return;
    *tunnel = (struct tunnel){DIALLING, size};
    flow_deadline(flow, 0);
    if (flow->server)
        forward_hello(flow);
    else
        flow_dial(flow, "tls");
}

/* Forwards one whole record of this type, if that is what comes next. */
static bool pass_record(struct channel *from, struct channel *to, uint8_t type)
{
    size_t size = record_size(from->in.data, from->in.length);
    if (size == 0 || from->in.data[0] != type || to->out.length >= CHANNEL_WINDOW)
        return false;
    buffer_move(&to->out, &from->in, size);
    channel_wake(from);
    return true;
}

static void read_server_hello(struct flow *flow)
{
    struct tunnel *tunnel = flow->state;
    struct channel *client = flow->client, *server = flow->server;
    bool retry = false;
    /* Some servers warn about the name before they say hello. */
    size_t held = server->in.length;
    if (pass_record(server, client, TLS_ALERT)) {
        flow_count_received(flow, held - server->in.length);
        return;
    }
    enum parse result = server->in.length && server->in.data[0] == TLS_ALERT
                            ? PARSE_NEED_MORE
                            : server_hello_parse(&retry, server->in.data, server->in.length);
    if (result == PARSE_DONE && !retry) {
        relay_start(flow);
    } else if (result != PARSE_NEED_MORE || server->ended) {
        tunnel->phase = retry ? SECOND_HELLO : NOT_TLS;
        flow_deadline(flow, retry ? FLOW_CLIENT_WAIT_MS : 0);
        channel_wake(client);
    } else if (client->ended && client->in.length == 0) {
        channel_shut(server);
    }
}

/* What the server says needs no check. False if the server has gone, and the flow with it. */
static bool pass_server(struct flow *flow)
{
    struct channel *client = flow->client, *server = flow->server;
    if (server->in.length && client->out.length < CHANNEL_WINDOW) {
        flow_count_received(flow, server->in.length);
        buffer_move(&client->out, &server->in, server->in.length);
        channel_wake(client);
    }
    if (!server->ended || server->in.length)
        return true;
    linger_close(flow);
    return false;
}

static void read_second_hello(struct flow *flow)
{
    struct channel *client = flow->client, *server = flow->server;
    uint8_t next = client->in.length ? client->in.data[0] : TLS_HANDSHAKE;
    /* Early data and a ChangeCipherSpec may come first: RFC 8446, section 4.2.10 and D.4. */
    if (next == TLS_CHANGE_CIPHER || next == TLS_DATA || next == TLS_ALERT) {
        size_t size = server->out.length < CHANNEL_WINDOW
                          ? record_size(client->in.data, client->in.length)
                          : 0;
        if (flow_spend(flow, size) && !pass_record(client, server, next) && client->ended)
            flow_close(flow);
    } else if (check_hello(flow)) {
        relay_start(flow);
    }
}

static void step_connected(struct flow *flow)
{
    const struct tunnel *tunnel = flow->state;
    if (tunnel->phase == SERVER_HELLO) {
        read_server_hello(flow);
        return;
    }
    if (!pass_server(flow))
        return;
    if (tunnel->phase == SECOND_HELLO)
        read_second_hello(flow);
    else if (flow->client->ended)
        channel_shut(flow->server);
}

static void step(struct flow *flow)
{
    const struct tunnel *tunnel = flow->state;
    channel_flush(flow->client);
    channel_fill(flow->client, RECORD_ROOM);
    if (flow->server) {
        channel_flush(flow->server);
        channel_fill(flow->server, RECORD_ROOM);
    }
    if (flow->client->reset || flow->client->unwritable)
        flow_reset(flow);
    else if (tunnel->phase == FIRST_HELLO)
        read_first_hello(flow);
    else if (flow->server)
        step_connected(flow);
}

static void expire(struct flow *flow)
{
    refuse(flow, REASON_CLIENT_TIMEOUT, NULL);
}

/* A client that has exited can no longer finish a handshake. */
static bool is_busy(const struct flow *flow)
{
    return !flow->client->ended;
}

void tunnel_start(struct flow *flow)
{
    static const struct stage stage = {.step = step,
                                       .expire = expire,
                                       .is_busy = is_busy,
                                       .state_size = sizeof(struct tunnel),
                                       .dialled = on_dialled};
    REQUIRE(target_is_name(&flow->target)); /* a rule for addresses is always tcp */
    flow_advance(flow, &stage);
    flow_deadline(flow, FLOW_CLIENT_WAIT_MS);
}
