#include "proxy/farewell.h"

enum {
    POLL_MS = 5,
    POLL_MAX_MS = 1000,
    QUIET_MS = 2000,
    LINGER_MS = 30000
};

struct farewell {
    bool reset, to_server;
    int pause;
    int64_t quiet_until, linger_until; /* 0 until everything is delivered */
};

static void step(struct flow *flow)
{
    struct farewell *farewell = flow->state;
    struct channel *peer = flow->client;
    channel_flush(peer);
    bool heard = channel_fill(peer, CHANNEL_WINDOW);
    buffer_free(&peer->in);
    if (!farewell->reset)
        channel_shut(peer);
    if (channel_is_settled(peer)) {
        int64_t now = clock_ms();
        if (farewell->reset) {
            flow_reset(flow);
            return;
        }
        /* A client may still be sending a refused body, and reads the answer only afterwards. */
        if (!farewell->linger_until)
            farewell->linger_until = now + LINGER_MS;
        if (heard || !farewell->quiet_until)
            farewell->quiet_until = now + QUIET_MS;
        if (peer->ended || now > farewell->quiet_until || now > farewell->linger_until) {
            flow_close(flow);
            return;
        }
    }
    if (heard)
        channel_wake(peer);
    /* No event says that the last byte was acknowledged. */
    flow_deadline(flow, farewell->pause);
    farewell->pause = (int)size_min(2 * (size_t)farewell->pause, POLL_MAX_MS);
}

static bool is_busy(const struct flow *flow)
{
    const struct farewell *farewell = flow->state;
    return farewell->to_server;
}

static const struct stage stage = {
    .step = step, .expire = step, .is_busy = is_busy, .state_size = sizeof(struct farewell)};

static void begin(struct flow *flow, bool reset, bool to_server)
{
    flow_advance(flow, &stage);
    *(struct farewell *)flow->state =
        (struct farewell){.reset = reset, .to_server = to_server, .pause = POLL_MS};
    channel_free(&flow->server);
}

void farewell_close(struct flow *flow)
{
    begin(flow, false, false);
}

void farewell_reset(struct flow *flow, const struct channel *survivor)
{
    bool to_server = survivor == flow->server;
    if (to_server) {
        struct channel *client = flow->client;
        flow->client = flow->server;
        flow->server = client;
    }
    if (flow->server)
        channel_arm_reset(flow->server);
    begin(flow, true, to_server);
}
