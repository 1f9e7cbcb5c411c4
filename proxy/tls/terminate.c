#include "proxy/tls/stages.h"

#include "proxy/dial/dial.h"
#include "proxy/http/client.h"
#include "proxy/http/pool.h"
#include "proxy/io/tls.h"
#include "proxy/tls/ca.h"

struct terminate {
    bool finished; /* so the flow lives on, in a stage of HTTP */
};

static void step(struct flow *flow)
{
    struct terminate *terminate = flow->state;
    struct channel *client = flow->client;
    const struct name *name = &flow->target.name;
    channel_flush(client);
    if (client->out.length) /* the answer to a CONNECT goes first, in the clear */
        return;
    if (!client->tls)
        channel_start_tls(
            client, ca_serve(flow->proxy->ca, name, pins_took_push(&flow->proxy->pins, name)));
    if (channel_handshake(client)) {
        terminate->finished = true;
        (tls_chose_http2(client->tls) ? http2_client_start : http1_client_start)(flow);
    } else if (client->ended) {
        flow_record(flow, REASON_CLIENT_TLS, "tls", tls_failure());
        flow_close(flow);
    }
}

static void expire(struct flow *flow)
{
    flow_record(flow, REASON_CLIENT_TIMEOUT, "tls", NULL);
    flow_close(flow);
}

static void release(struct flow *flow)
{
    const struct terminate *terminate = flow->state;
    if (!terminate->finished)
        pool_forget_client(flow);
}

void terminate_start(struct flow *flow)
{
    static const struct stage stage = {
        .step = step, .expire = expire, .release = release, .state_size = sizeof(struct terminate)};
    /* Each name costs a certificate. */
    enum reason reason = dial_admit_name(flow->proxy, &flow->target.name, flow->rule);
    if (reason != REASON_ALLOWED) {
        flow_record(flow, reason, "tls", NULL);
        flow_reset(flow);
        return;
    }
    flow_advance(flow, &stage);
    flow_deadline(flow, FLOW_CLIENT_WAIT_MS);
    pool_expect(flow);
}
