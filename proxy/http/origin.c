#include "proxy/http/origin.h"

#include "proxy/dial/dial.h"
#include "proxy/dial/verifier.h"
#include "proxy/http/replay.h"
#include "proxy/io/tls.h"

#include <stdlib.h>

enum {
    IDLE_MS = 60000,
    HANDSHAKE_MS = 30000,
    REFUSALS_MAX = 8,
    LARGE_BODY = 128 << 10
};

static void on_ready(void *context);

static struct exchange *take(struct origin *origin, struct exchange *exchange)
{
    if (exchange) {
        TAILQ_REMOVE(&origin->exchanges, exchange, link);
        exchange->origin = NULL;
    }
    return exchange;
}

static void speak(struct origin *origin, const struct origin_protocol *protocol)
{
    origin->channel->ready = on_ready;
    origin->channel->owner = origin;
    origin->protocol = protocol;
    origin->state = xalloc(protocol->state_size);
    if (protocol->start)
        protocol->start(origin);
    event_del(origin->timer);
    channel_wake(origin->channel);
}

/* Nothing is sent until this has succeeded, so no request or secret meets an unverified server. */
static void shake_hands(struct origin *origin)
{
    SSL *tls = origin->channel->tls;
    if (!channel_handshake(origin->channel)) {
        long verdict = SSL_get_verify_result(tls);
        if (verdict != X509_V_OK)
            origin_fail(origin, REASON_SERVER_CERTIFICATE, X509_verify_cert_error_string(verdict));
        else if (origin->channel->ended)
            origin_fail(origin, REASON_SERVER_TLS, tls_failure());
        else
            verifier_read_roots(origin->proxy->verifier); /* while the hello is on its way */
        return;
    }
    REQUIRE(SSL_get0_peer_certificate(tls) && SSL_get_verify_result(tls) == X509_V_OK);
    speak(origin, tls_chose_http2(tls) ? &http2_origin : &http1_origin);
    /* Others waited in case it could carry them all. */
    struct exchange *first = TAILQ_FIRST(&origin->exchanges);
    for (struct exchange *extra; origin->protocol == &http1_origin && first &&
                                 (extra = take(origin, TAILQ_NEXT(first, link)));) {
        extra->waited = true;
        origin_submit(extra);
    }
}

static void on_ready(void *context)
{
    struct origin *origin = context;
    struct exchange *exchange;
    TAILQ_FOREACH (exchange, &origin->exchanges, link) {
        if (!queue_commit(origin->proxy->audit, &exchange->grant)) {
            channel_wake(origin->channel); /* for the others. The refusal may close the origin. */
            exchange_refuse(exchange, REASON_LOG_FAILED, NULL);
            return;
        }
    }
    if (origin->protocol)
        origin->protocol->step(origin);
    else
        shake_hands(origin);
}

/* It has been idle for too long, or its handshake has stalled. */
static void on_timer(int fd, short what, void *origin)
{
    (void)fd, (void)what;
    origin_fail(origin, REASON_SERVER_TLS, "the handshake timed out");
}

static bool offers_http2(const struct origin *origin)
{
    return origin->secure && !origin->for_upgrade && !origin->for_upload && !origin->owner;
}

static void on_dialled(void *context, int fd, const struct record *outcome)
{
    struct origin *origin = context;
    origin->dial = NULL;
    if (fd < 0) {
        for (struct exchange *exchange;
             (exchange = take(origin, TAILQ_FIRST(&origin->exchanges)));) {
            exchange->record = *outcome;
            exchange_answer(exchange, outcome);
        }
        origin_close(origin);
        return;
    }
    origin->channel = channel_new(origin->proxy->base, fd, on_ready, origin);
    origin->channel->dialled = true;
    origin->channel->peer = outcome->address;
    origin->forwarded = outcome->forwarded;
    if (!origin->secure) {
        speak(origin, &http1_origin);
        return;
    }
    if (!origin->proxy->verifier)
        origin->proxy->verifier = verifier_new(origin->proxy->ruleset->roots);
    channel_start_tls(
        origin->channel,
        verifier_connect(origin->proxy->verifier, &origin->target.name, offers_http2(origin)));
    timer_set(origin->timer, HANDSHAKE_MS);
}

/* After one of these, a server takes every request on the connection for that user's: RFC 4559. */
static bool logs_in_the_connection(const struct head *request)
{
    static const char *const schemes[] = {"NTLM", "Negotiate", "Nego2", "Kerberos"};
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (fields_list(&request->fields, "authorization", schemes[i]))
            return true;
    return false;
}

static const struct flow *owner_for(const struct exchange *exchange)
{
    bool shares = rule_is_inspected(exchange->record.rule) && !exchange->flow->logs_in;
    return shares ? NULL : exchange->flow;
}

static bool client_speaks_http2(const struct exchange *exchange)
{
    const SSL *tls = exchange->flow->client->tls;
    return tls && tls_chose_http2(tls);
}

/* Many servers give an HTTP/2 upload 64 KiB for each round trip, which this client would escape. */
static bool is_http1_upload(const struct exchange *exchange)
{
    const struct head *request = &exchange->request.head;
    return (request->streamed || request->length > LARGE_BODY) && !client_speaks_http2(exchange);
}

static struct origin *origin_new(const struct exchange *exchange)
{
    struct flow *flow = exchange->flow;
    struct origin *origin = xalloc(sizeof *origin);
    origin->proxy = flow->proxy;
    origin->target = exchange->record.target;
    origin->secure = exchange->inspection.secure;
    origin->for_upgrade = exchange->request.head.websocket;
    origin->for_upload = is_http1_upload(exchange);
    origin->owner = owner_for(exchange);
    origin->timer = timer_new(flow->proxy->base, on_timer, origin);
    TAILQ_INIT(&origin->exchanges);
    LIST_INSERT_HEAD(&flow->proxy->origins, origin, link);
    flow->proxy->origin_count++;
    if (flow->server) { /* a CONNECT has dialled it */
        REQUIRE(!origin->secure);
        origin->channel = flow->server;
        origin->used = true;
        flow->server = NULL;
        speak(origin, &http1_origin);
    } else {
        origin->dial = dial_start(flow->proxy, &origin->target, origin->secure ? "tls" : "tcp",
                                  !origin->secure, on_dialled, origin);
    }
    return origin;
}

static bool can_carry(const struct origin *origin, const struct exchange *exchange)
{
    bool needs_http1 = exchange->request.head.websocket || is_http1_upload(exchange);
    if ((origin->client != exchange->flow && !request_is_repeatable(&exchange->request.head)) ||
        origin->owner != owner_for(exchange) || origin->secure != exchange->inspection.secure ||
        !target_equal(&origin->target, &exchange->record.target))
        return false;
    if (!origin->protocol)
        return offers_http2(origin) && !needs_http1 && !exchange->waited;
    return !(needs_http1 && origin->protocol == &http2_origin) &&
           origin->protocol->has_room(origin, exchange);
}

void origin_submit(struct exchange *exchange)
{
    REQUIRE(exchange->record.reason == REASON_ALLOWED && !exchange->origin);
    exchange->flow->logs_in |= logs_in_the_connection(&exchange->request.head);
    bool needs_new = exchange->retried || exchange->refusals > 1;
    struct origin *origin = needs_new ? NULL : LIST_FIRST(&exchange->flow->proxy->origins);
    while (origin && !can_carry(origin, exchange))
        origin = LIST_NEXT(origin, link);
    /* A connection that is ready commits the grant when its turn comes, and others' with it. */
    if (!(origin && origin->protocol) &&
        !queue_commit(exchange->flow->proxy->audit, &exchange->grant)) {
        exchange_refuse(exchange, REASON_LOG_FAILED, NULL);
        return;
    }
    exchange->origin = origin = origin ? origin : origin_new(exchange);
    origin->client = origin->client ? origin->client : exchange->flow;
    origin->posted |= !request_is_repeatable(&exchange->request.head);
    TAILQ_INSERT_TAIL(&origin->exchanges, exchange, link);
    if (origin->protocol)
        event_del(origin->timer);
    exchange_wake_origin(exchange);
}

void origin_release(struct exchange *exchange)
{
    struct origin *origin = exchange->origin;
    take(origin, exchange);
    if (TAILQ_EMPTY(&origin->exchanges))
        timer_set(origin->timer,
                  origin->proxy->origin_count > origin->proxy->flow_limit ? 0 : IDLE_MS);
}

void origin_abandon(struct exchange *exchange)
{
    struct origin *origin = exchange->origin;
    if (!origin)
        return;
    bool reusable = origin->protocol && origin->protocol->abandon(origin, exchange);
    origin_release(exchange);
    if (!reusable && TAILQ_EMPTY(&origin->exchanges))
        origin_close(origin);
}

static void submit_again(struct exchange *exchange)
{
    fields_free(&exchange->stream.fields);
    exchange->stream = (struct http2_stream){0};
    exchange->delivered = exchange->written = false;
    origin_submit(exchange);
}

bool origin_resend(struct exchange *exchange)
{
    if (++exchange->refusals > REFUSALS_MAX || !replay_rewind(exchange))
        return false;
    submit_again(exchange);
    return true;
}

static bool has_hung_up(const struct origin *origin)
{
    return origin->channel && (origin->channel->ended || origin->channel->unwritable);
}

static void lose(const struct origin *origin, struct exchange *exchange, enum reason reason,
                 const char *detail)
{
    if (exchange->response.ended)
        return;
    /* The server may have closed the connection before it saw the request. */
    bool stale = origin->used && !exchange->retried;
    if (stale && (!exchange->written || request_is_repeatable(&exchange->request.head))) {
        exchange->retried = true;
        submit_again(exchange);
        return;
    }
    /* Only the client knows whether to send it again, and it would not do so after a 502. */
    exchange->answered |= stale && has_hung_up(origin) && origin->channel->in.length == 0 &&
                          !client_speaks_http2(exchange);
    exchange_refuse(exchange, reason, detail);
}

void origin_fail(struct origin *origin, enum reason reason, const char *detail)
{
    const struct exchange *first = TAILQ_FIRST(&origin->exchanges);
    if (!origin->used && first && !first->response.has_head && has_hung_up(origin) &&
        verifier_wanted_certificate(origin->channel->tls)) {
        reason = REASON_SERVER_TLS;
        detail = DETAIL_CLIENT_CERTIFICATE;
    }
    for (struct exchange *exchange; (exchange = take(origin, TAILQ_FIRST(&origin->exchanges)));)
        lose(origin, exchange, reason, detail);
    origin_close(origin);
}

void origin_close(struct origin *origin)
{
    REQUIRE(TAILQ_EMPTY(&origin->exchanges));
    if (origin->protocol && origin->protocol->release)
        origin->protocol->release(origin);
    dial_cancel(&origin->dial);
    channel_free(&origin->channel);
    event_free(origin->timer);
    LIST_REMOVE(origin, link);
    origin->proxy->origin_count--;
    free(origin->state);
    free(origin);
}

void origin_forget_client(const struct flow *client)
{
    for (struct origin *origin = LIST_FIRST(&client->proxy->origins), *next; origin;
         origin = next) {
        next = LIST_NEXT(origin, link);
        if (origin->client != client)
            continue;
        origin->client = NULL;
        if (origin->owner || (origin->posted && TAILQ_EMPTY(&origin->exchanges)))
            origin_close(origin);
    }
}
