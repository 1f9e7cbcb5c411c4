#include "proxy/http/origin.h"

#include "base/text.h"
#include "proxy/dial/dial.h"
#include "proxy/dial/verifier.h"
#include "proxy/http/pool.h"
#include "proxy/http/replay.h"
#include "proxy/io/tls.h"

#include <stdlib.h>

enum {
    IDLE_MS = 60000,
    HANDSHAKE_MS = 30000,
    EARLY_MS = 4000, /* that it waits for a request: too short for a server to tire of it */
    FAILURE_MS = 10000,
    REFUSALS_MAX = 8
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
    if (origin->early)
        timer_set(origin->timer, EARLY_MS);
    else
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
        pool_submit(extra);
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

/* The dial has logged its failure. */
static void answer_all(struct origin *origin, const struct record *outcome)
{
    for (struct exchange *exchange; (exchange = take(origin, TAILQ_FIRST(&origin->exchanges)));) {
        exchange->record = *outcome;
        exchange_answer(exchange, outcome);
    }
    origin_close(origin);
}

/* The request that follows gets this, so that it does not dial and fail a second time. */
static void keep_failure(struct origin *origin, const struct record *failure)
{
    origin->failure = memcpy(xalloc(sizeof *failure), failure, sizeof *failure);
    channel_free(&origin->channel);
    timer_set(origin->timer, FAILURE_MS);
}

/* It has been idle for too long, or its handshake has stalled. */
static void on_timer(int fd, short what, void *origin)
{
    (void)fd, (void)what;
    origin_fail(origin, REASON_SERVER_TLS, "the handshake timed out");
}

bool origin_offers_http2(const struct origin *origin)
{
    return origin->secure && !origin->for_upgrade && !origin->for_upload && !origin->owner;
}

static void on_dialled(void *context, int fd, const struct record *outcome)
{
    struct origin *origin = context;
    origin->dial = NULL;
    if (fd < 0) {
        (origin->early ? keep_failure : answer_all)(origin, outcome);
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
    channel_start_tls(origin->channel,
                      verifier_connect(origin->proxy->verifier, &origin->target.name,
                                       origin_offers_http2(origin)));
    timer_set(origin->timer, HANDSHAKE_MS);
}

struct origin *origin_new(struct flow *client, const struct target *target, bool secure)
{
    struct proxy *proxy = client->proxy;
    struct origin *origin = xalloc(sizeof *origin);
    origin->proxy = proxy;
    origin->client = client;
    origin->target = *target;
    origin->secure = secure;
    origin->timer = timer_new(proxy->base, on_timer, origin);
    TAILQ_INIT(&origin->exchanges);
    LIST_INSERT_HEAD(&proxy->origins, origin, link);
    proxy->origin_count++;
    return origin;
}

void origin_dial(struct origin *origin)
{
    origin->dial = dial_start(origin->proxy, &origin->target, origin->secure ? "tls" : "tcp",
                              !origin->secure, on_dialled, origin);
}

void origin_adopt(struct origin *origin, struct channel *channel)
{
    REQUIRE(!origin->secure);
    origin->channel = channel;
    origin->used = true;
    speak(origin, &http1_origin);
}

void origin_set_early(struct origin *origin, bool early)
{
    origin->early = early;
    if (origin->dial)
        dial_set_early(origin->dial, early);
}

void origin_carry(struct origin *origin, struct exchange *exchange)
{
    exchange->origin = origin;
    TAILQ_INSERT_TAIL(&origin->exchanges, exchange, link);
    if (origin->early)
        origin_set_early(origin, false);
    if (origin->protocol)
        event_del(origin->timer);
    const struct record *failure = origin->failure;
    if (!failure)
        exchange_wake_origin(exchange);
    else if (failure->via)
        answer_all(origin, failure);
    else
        origin_fail(origin, failure->reason, failure->detail);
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
    pool_submit(exchange);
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
                          !exchange_client_speaks_http2(exchange);
    exchange_refuse(exchange, reason, detail);
}

void origin_fail(struct origin *origin, enum reason reason, const char *detail)
{
    const struct exchange *first = TAILQ_FIRST(&origin->exchanges);
    bool unanswered = origin->early || (!origin->used && first && !first->response.has_head);
    if (unanswered && has_hung_up(origin) && verifier_wanted_certificate(origin->channel->tls)) {
        reason = REASON_SERVER_TLS;
        detail = DETAIL_CLIENT_CERTIFICATE;
    }
    if (origin->early && origin->client && !origin->protocol && !origin->failure) {
        struct record failure = {.reason = reason};
        text_copy(failure.detail, sizeof failure.detail, detail ? detail : "");
        keep_failure(origin, &failure);
        return;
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
    free(origin->failure);
    free(origin->state);
    free(origin);
}
