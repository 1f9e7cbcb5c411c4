#include "proxy/flow/flow.h"

#include "base/text.h"
#include "proxy/dial/dial.h"
#include "proxy/flow/admission.h"

#include <stdlib.h>
#include <sys/socket.h>

static void on_ready(void *context)
{
    struct flow *flow = context;
    flow->quiet_since = 0;
    flow->stage->step(flow);
}

static void on_deadline(int fd, short what, void *context)
{
    struct flow *flow = context;
    (void)fd, (void)what;
    if (flow->stage->expire)
        flow->stage->expire(flow);
    else
        flow_close(flow);
}

struct flow *flow_new(struct proxy *proxy, int fd)
{
    struct flow *flow = xalloc(sizeof *flow);
    flow->proxy = proxy;
    flow->client = channel_new(proxy->base, fd, on_ready, flow);
    flow->client->readable = true; /* most clients have spoken by now */
    LIST_INSERT_HEAD(&proxy->flows, flow, link);
    audit_counters(proxy->audit)->open = ++proxy->flow_count;
    idle_watch(proxy);
    return flow;
}

static void end_stage(struct flow *flow)
{
    if (flow->stage && flow->stage->release)
        flow->stage->release(flow);
    free(flow->state);
    dial_cancel(&flow->dial);
    watch_free(&flow->timer);
}

void flow_advance(struct flow *flow, const struct stage *stage)
{
    end_stage(flow);
    flow->stage = stage;
    flow->state = xalloc(stage->state_size);
    channel_wake(flow->client);
}

void flow_deadline(struct flow *flow, int milliseconds)
{
    if (milliseconds == 0) {
        watch_free(&flow->timer);
        return;
    }
    if (!flow->timer)
        flow->timer = timer_new(flow->proxy->base, on_deadline, flow);
    timer_set(flow->timer, milliseconds);
}

static bool has_unread(const struct channel *channel)
{
    char first;
    return channel->in.length || recv(channel->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
}

static void on_dialled(void *context, int fd, const struct record *outcome)
{
    struct flow *flow = context;
    flow->dial = NULL;
    if (fd >= 0) {
        flow->server = channel_new(flow->proxy->base, fd, on_ready, flow);
        flow->server->dialled = true;
        flow->server->peer = outcome->address;
    } else if (flow->proxy->delivering && has_unread(flow->client)) {
        flow_record_loss(flow);
    }
    flow->stage->dialled(flow, outcome);
}

void flow_dial(struct flow *flow, const char *via)
{
    REQUIRE(!flow->dial && !flow->server);
    flow->dial = dial_start(flow->proxy, &flow->target, via, false, on_dialled, flow);
}

void flow_adopt(struct flow *flow, struct channel *channel)
{
    REQUIRE(!flow->server);
    flow->server = channel;
    channel->ready = on_ready;
    channel->owner = flow;
}

void flow_record(const struct flow *flow, enum reason reason, const char *via, const char *detail)
{
    struct record record = {
        .reason = reason, .via = via, .target = flow->target, .rule = flow->rule};
    text_copy(record.detail, sizeof record.detail, detail ? detail : "");
    audit_refusal(flow->proxy->audit, &record);
}

void flow_record_loss(const struct flow *flow)
{
    flow->proxy->undelivered = true;
    flow_record(flow, REASON_UNDELIVERED, "tcp", NULL);
}

bool flow_spend(struct flow *flow, size_t size)
{
    if (size && !audit_follow(flow->proxy->audit)) {
        flow_cut(flow, REASON_LOG_FAILED);
        return false;
    }
    if (!flow->port_kind && flow->rule->max_sent &&
        !budgets_spend(&flow->proxy->budgets, flow->rule, size, clock_ms())) {
        flow_cut(flow, REASON_MAX_SENT);
        return false;
    }
    if (flow->traffic.began)
        audit_count(flow->proxy->audit, &flow->traffic, size, 0);
    return true;
}

void flow_begin_traffic(struct flow *flow)
{
    if (!flow->traffic.began)
        flow->traffic.began = clock_ms();
}

void flow_count_received(struct flow *flow, size_t size)
{
    audit_count(flow->proxy->audit, &flow->traffic, 0, size);
}

static void record_end(const struct flow *flow)
{
    struct record record = {.via = "tcp", .target = flow->target};
    if (flow->port_kind)
        record = admission_at_port(flow->proxy, flow->port_kind, &flow->target);
    audit_queue_end(flow->proxy->audit, &record, &flow->traffic, NULL);
}

bool flow_is_excess(const struct flow *flow)
{
    return flow->proxy->flow_count > flow->proxy->flow_limit;
}

bool flow_is_busy(const struct flow *flow)
{
    return !flow->awaits_admission && (!flow->stage->is_busy || flow->stage->is_busy(flow));
}

void flow_close(struct flow *flow)
{
    end_stage(flow);
    if (flow->traffic.began)
        record_end(flow);
    channel_free(&flow->client);
    channel_free(&flow->server);
    LIST_REMOVE(flow, link);
    audit_counters(flow->proxy->audit)->open = --flow->proxy->flow_count;
    memory_forget(flow->websocket_path);
    free(flow);
}

void flow_reset(struct flow *flow)
{
    channel_arm_reset(flow->client);
    if (flow->server)
        channel_arm_reset(flow->server);
    flow_close(flow);
}

void flow_cut(struct flow *flow, enum reason reason)
{
    if (flow->port_kind) {
        struct record record = admission_at_port(flow->proxy, flow->port_kind, &flow->target);
        record.reason = reason;
        audit_refusal(flow->proxy->audit, &record);
    } else {
        flow_record(flow, reason, "tcp", NULL);
    }
    flow_reset(flow);
}
