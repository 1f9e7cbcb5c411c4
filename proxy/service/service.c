#include "proxy/service/service.h"

#include "proxy/flow/questions.h"
#include "proxy/inspect/inspection.h"
#include "proxy/ports/ports.h"
#include "proxy/tls/ca.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    SPARE_FDS = 7 /* for a request, a netlink socket, and a log's file and folder */
};

static struct counters *map_counters(int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size != sizeof(struct counters))
        return NULL;
    void *mapped = mmap(NULL, sizeof(struct counters), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

bool service_start(struct service *service, struct control_message *message, struct error *error)
{
    struct proxy_start start = {.plan = &service->fence.plan, .upstream = &service->upstream};
    struct wire wire = wire_reading(&message->body);
    int *fds = service->fence.fds;
    fence_init(&service->fence);
    wire_proxy_start(&wire, &start);
    for (enum fence_part part = FENCE_LISTENER; part < FENCE_PARTS; part++)
        fds[part] = fd_take(&message->fds[SLOT_FENCE + part - FENCE_LISTENER]);
    if (message->kind != CONTROL_START || !reader_finished(&wire.in) || fds[FENCE_LISTENER] < 0)
        return fail(error, "the proxy did not get its settings and sockets whole");
    service->leave_root = start.leave_root;
    service->drain_ms = start.drain_ms;
    service->audit.sandbox = service->sandbox = xstrdup(start.sandbox);
    service->audit.limit = start.log_limit;
    service->audit.counters = map_counters(message->fds[SLOT_COUNTERS]);
    audit_hand_over(&service->audit, fd_take(&message->fds[SLOT_LOG]), start.binding.tenant,
                    start.binding.job);
    struct proxy_setup setup = {.fence = fds[FENCE_RESOLVER] < 0 ? NULL : &service->fence,
                                .listener = fds[FENCE_LISTENER],
                                .monitor = fd_take(&message->fds[SLOT_MONITOR]),
                                .pinned = start.pinned,
                                .upstream = &service->upstream,
                                .audit = &service->audit,
                                .ca = service->ca};
    service->ca = NULL;
    return proxy_create(&service->proxy, &setup, error);
}

static bool prepare(struct proxy *proxy, struct control_message *request, struct error *error)
{
    struct policy policy = {0};
    if (!control_read_policy(request, &policy, error)) {
        policy_free(&policy);
        return false;
    }
    bool amends = request->body.length;
    struct ruleset *ruleset = ruleset_new(policy, fd_take(&request->fds[SLOT_ROOTS]),
                                          amends ? -1 : fd_take(&request->fds[SLOT_SECRETS]));
    ruleset->amends = amends;
    return proxy_prepare(proxy, ruleset, error);
}

static bool carry_out(struct service *service, struct control_message *request,
                      struct buffer *answer, struct error *error)
{
    struct proxy *proxy = service->proxy;
    struct wire wire = wire_reading(&request->body);
    struct binding binding;
    struct port_key key = {0};
    switch (request->kind) {
    case CONTROL_BIND:
        wire_binding(&wire, &binding);
        proxy_rebind(proxy, fd_take(&request->fds[SLOT_LOG]), binding.tenant, binding.job);
        return true;
    case CONTROL_HAS_LISTENER:
        wire_port_key(&wire, &key);
        return port_listener_exists(proxy, key) || fail(error, "there is no such listener");
    case CONTROL_ADD_LISTENER:
        wire_port_key(&wire, &key);
        if (request->fds[0] < 0)
            return fail(error, "the proxy has no descriptor to spare. Raise the limit: ulimit -n");
        port_listener_add(proxy, key, fd_take(&request->fds[0]));
        return true;
    case CONTROL_PREPARE:
        if (!prepare(proxy, request, error))
            return false;
        if (proxy->ca)
            ca_export(proxy->ca, answer);
        return true;
    case CONTROL_APPLY:
        return proxy_apply(proxy, error) && (service->begun = true);
    case CONTROL_ABANDON:
        proxy_abandon(proxy);
        return true;
    case CONTROL_APPROVER:
        return questions_attach(proxy, fd_take(&request->fds[0]), buffer_text(&request->body),
                                error);
    case CONTROL_CLOSE:
        proxy_close(proxy);
        return true;
    default:
        return fail(error, "that request is not for the proxy");
    }
}

/* False once the other side has gone. */
static bool answer_request(struct service *service)
{
    AUTO_MESSAGE struct control_message request = control_message(CONTROL_FAILED);
    AUTO_MESSAGE struct control_message reply = control_message(CONTROL_DONE);
    struct error error;
    if (!control_receive(PROXY_CONTROL_FD, &request))
        return false;
    bool done = carry_out(service, &request, &reply.body, &error);
    control_answer(PROXY_CONTROL_FD, done ? NULL : &error, &reply);
    return true;
}

/* Connections can fill the table of descriptors, and a request that brings some must still fit. */
static void serve_until_woken(struct proxy *proxy, int signals)
{
    int spares[SPARE_FDS];
    for (size_t i = 0; i < SPARE_FDS; i++)
        spares[i] = fcntl(PROXY_CONTROL_FD, F_DUPFD_CLOEXEC, 0);
    proxy_serve(proxy, (const int[]){PROXY_CONTROL_FD, signals});
    for (size_t i = 0; i < SPARE_FDS; i++)
        fd_close(&spares[i]);
}

static void report(const struct denials *denials)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_STOPPED);
    AUTO_BUFFER struct buffer summary = {0};
    denials_format(denials, &summary);
    summary.length = size_min(summary.length, PROXY_SUMMARY_MAX);
    wire_stop_report(
        &(struct wire){.out = &message.body},
        &(struct stop_report){.summary = buffer_text(&summary), .denied = denials->denied});
    control_send(PROXY_CONTROL_FD, &message);
}

int service_run(struct service *service, int signals)
{
    bool signalled;
    do
        serve_until_woken(service->proxy, signals);
    while (!(signalled = fd_wait(signals, 0)) && answer_request(service));
    int status = signalled;
    if (signalled || service->drain_ms != PROXY_LONG_DRAIN_MS)
        proxy_drain(service->proxy, signalled ? PROXY_SHORT_DRAIN_MS : service->drain_ms);
    else if (!proxy_deliver(service->proxy, PROXY_LONG_DRAIN_MS))
        status = PROXY_EXIT_UNDELIVERED;
    proxy_free(service->proxy);
    service->proxy = NULL;
    if (service->begun)
        audit_event(&service->audit, "stop");
    report(&service->audit.denials);
    return status;
}

void service_free(struct service *service)
{
    if (service->proxy)
        proxy_free(service->proxy);
    ca_free(service->ca);
    audit_free(&service->audit);
    upstream_free(&service->upstream);
    free(service->sandbox);
}

static enum reason inspect_first(const struct policy *policy, const struct explanation *asked,
                                 struct record *record)
{
    struct issued nothing = {0};
    struct fetches none = {0};
    struct inspection inspection = {record, policy, &nothing, asked->secure, .fetches = &none};
    struct head request = {.method = xstrdup(asked->method),
                           .path = xstrdup(asked->path),
                           .websocket = asked->websocket};
    *record = (struct record){.target = asked->target,
                              .rule = policy_decide(policy, &asked->target).rule};
    enum reason reason = inspection_choose_rule(&inspection, &request);
    if (reason == REASON_ALLOWED)
        reason = inspection_request(&inspection, &request);
    head_free(&request);
    inspection_free(&inspection);
    fetches_free(&none);
    return reason;
}

bool service_explain(const struct control_message *message)
{
    AUTO_MESSAGE struct control_message reply = control_message(CONTROL_DONE);
    struct explanation explanation = {0};
    struct wire wire = wire_reading(&message->body);
    struct policy policy = {0};
    struct record record;
    struct error error;
    wire_explanation(&wire, &explanation);
    bool read = control_read_policy(message, &policy, &error);
    if (read) {
        REQUIRE(reader_finished(&wire.in));
        explanation.reason = inspect_first(&policy, &explanation, &record);
        explanation.detail = record.detail;
        wire_explanation(&(struct wire){.out = &reply.body}, &explanation);
    }
    control_answer(PROXY_CONTROL_FD, read ? NULL : &error, &reply);
    policy_free(&policy);
    return read;
}
