#include "proxy/http/origin.h"

#include "base/text.h"
#include "proxy/dial.h"
#include "proxy/http/http1_origin.h"

#include <stdlib.h>

enum {
    IDLE_MS = 60000
};

static void on_ready(void *context)
{
    struct origin *origin = context;
    origin->protocol->step(origin);
}

static void on_idle(int fd, short what, void *origin)
{
    (void)fd, (void)what;
    origin_close(origin);
}

static void speak(struct origin *origin, struct channel *channel)
{
    origin->channel = channel;
    channel->ready = on_ready;
    channel->owner = origin;
    origin->protocol = &http1_origin;
    origin->state = xalloc(origin->protocol->state_size);
    channel_wake(channel);
}

static struct exchange *take_first(struct origin *origin)
{
    struct exchange *exchange = TAILQ_FIRST(&origin->exchanges);
    if (exchange) {
        TAILQ_REMOVE(&origin->exchanges, exchange, link);
        exchange->origin = NULL;
    }
    return exchange;
}

static void on_dialled(void *context, int fd, const struct record *outcome)
{
    struct origin *origin = context;
    origin->dial = NULL;
    if (fd >= 0) {
        speak(origin, channel_new(origin->proxy->base, fd, on_ready, origin));
        return;
    }
    for (struct exchange *exchange; (exchange = take_first(origin));) {
        exchange->record = *outcome;
        exchange_answer(exchange, outcome);
    }
    origin_close(origin);
}

static struct origin *origin_new(const struct exchange *exchange)
{
    struct flow *flow = exchange->flow;
    struct origin *origin = xalloc(sizeof *origin);
    origin->proxy = flow->proxy;
    origin->target = exchange->record.target;
    origin->owner = flow;
    origin->timer = timer_new(flow->proxy->base, on_idle, origin);
    TAILQ_INIT(&origin->exchanges);
    LIST_INSERT_HEAD(&flow->proxy->origins, origin, link);
    if (flow->server) { /* a CONNECT has dialled it */
        speak(origin, flow->server);
        origin->used = true;
        flow->server = NULL;
    } else {
        origin->dial = dial_start(flow->proxy, &origin->target, "tcp", on_dialled, origin);
    }
    return origin;
}

static struct origin *find_free(const struct exchange *exchange)
{
    struct origin *origin;
    LIST_FOREACH (origin, &exchange->flow->proxy->origins, link)
        if (origin->owner == exchange->flow && origin->protocol &&
            origin->protocol->has_room(origin) &&
            target_equal(&origin->target, &exchange->record.target))
            return origin;
    return NULL;
}

void origin_submit(struct exchange *exchange)
{
    REQUIRE(exchange->record.reason == REASON_ALLOWED && !exchange->origin);
    struct origin *origin = exchange->retried ? NULL : find_free(exchange);
    exchange->origin = origin ? origin : origin_new(exchange);
    TAILQ_INSERT_TAIL(&exchange->origin->exchanges, exchange, link);
    event_del(exchange->origin->timer);
    exchange_wake_origin(exchange);
}

void origin_release(struct exchange *exchange)
{
    struct origin *origin = exchange->origin;
    TAILQ_REMOVE(&origin->exchanges, exchange, link);
    exchange->origin = NULL;
    if (TAILQ_EMPTY(&origin->exchanges))
        timer_set(origin->timer, IDLE_MS);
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

/* RFC 9110, section 9.2.2. A body is not kept, so a request with one cannot be sent again. */
static bool may_retry(const struct exchange *exchange)
{
    static const char *const idempotent[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE", NULL};
    const struct head *request = &exchange->request.head;
    return !exchange->retried && !exchange->response.has_head && !head_has_body(request) &&
           text_listed(request->method, idempotent);
}

void origin_fail(struct origin *origin, enum reason reason, const char *detail)
{
    for (struct exchange *exchange; (exchange = take_first(origin));) {
        if (origin->used && may_retry(exchange)) {
            exchange->retried = true;
            exchange->delivered = false;
            origin_submit(exchange);
        } else {
            exchange_refuse(exchange, reason, detail);
        }
    }
    origin_close(origin);
}

void origin_close(struct origin *origin)
{
    REQUIRE(TAILQ_EMPTY(&origin->exchanges));
    dial_cancel(&origin->dial);
    channel_free(&origin->channel);
    event_free(origin->timer);
    LIST_REMOVE(origin, link);
    free(origin->state);
    free(origin);
}

void origin_close_owned(const struct flow *owner)
{
    for (struct origin *origin = LIST_FIRST(&owner->proxy->origins), *next; origin; origin = next) {
        next = LIST_NEXT(origin, link);
        if (origin->owner == owner)
            origin_close(origin);
    }
}
