#include "egress/proxy_process.h"

#include "base/file.h"
#include "base/message.h"
#include "base/process.h"
#include "egress/order.h"
#include "egress/state.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* After `down` the workload may still be running, and its connections then never finish. */
enum {
    DRAIN_RUN_MS = 10000,
    DRAIN_DOWN_MS = 200,
    EXIT_MS = 1200
};
enum {
    SUMMARY_MAX = 64 << 10,
    SPARES = ORDER_FDS + 2
};

struct service {
    struct enforcer *enforcer;
    struct proxy *proxy;
    int spares[SPARES];
    bool begun; /* the log has an execution that `stop` must end */
};

static bool read_file(int fd, struct buffer *out, struct error *error)
{
    return fd_read_all(fd, out, TERMS_MAX) || fail_errno(error, "cannot read an order");
}

static bool rebind(struct service *service, struct order *order, struct error *error)
{
    AUTO_BUFFER struct buffer who = {0};
    if (!read_file(order->fds[0], &who, error))
        return false;
    buffer_add(&who, "\0", 2);
    const char *tenant = buffer_text(&who);
    proxy_rebind(service->proxy, fd_take(&order->fds[1]), tenant, tenant + strlen(tenant) + 1);
    return true;
}

static bool prepare(const struct service *service, int file, struct error *error)
{
    AUTO_BUFFER struct buffer packed = {0};
    struct terms *terms = terms_new(service->enforcer->policy.pinned);
    if (read_file(file, &packed, error) && terms_unpack(terms, &packed, error))
        return proxy_prepare(service->proxy, terms, error);
    terms_free(&terms);
    return false;
}

static bool export_certificate(const struct proxy *proxy, int *file, struct error *error)
{
    AUTO_BUFFER struct buffer certificate = {0};
    proxy_export_authority(proxy, &certificate);
    return file_in_memory(certificate.data, certificate.length, file, error);
}

static bool carry_out(struct service *service, struct order *order, int *file, struct error *error)
{
    struct proxy *proxy = service->proxy;
    switch (order->kind) {
    case ORDER_BIND:
        return rebind(service, order, error);
    case ORDER_HAS_DOOR:
        return door_exists(proxy, order->door) || fail(error, "there is no such door");
    case ORDER_ADD_DOOR:
        if (order->fds[0] < 0)
            return fail(error, "the proxy has no descriptor to spare. Raise the limit: ulimit -n");
        door_add(proxy, order->door, fd_take(&order->fds[0]));
        return true;
    case ORDER_PREPARE:
        return prepare(service, order->fds[0], error);
    case ORDER_CERTIFICATE:
        return export_certificate(proxy, file, error);
    case ORDER_APPLY:
        return proxy_apply(proxy, error) && (service->begun = true);
    case ORDER_ABANDON:
        proxy_abandon(proxy);
        return true;
    case ORDER_CLOSE:
        proxy_close(proxy);
        return true;
    default:
        return fail(error, "that order is not for the proxy");
    }
}

/* Connections can fill the table of descriptors, and an order that brings some must still fit. */
static void keep_spares(struct service *service, bool kept)
{
    for (size_t i = 0; i < SPARES; i++) {
        if (kept)
            service->spares[i] = fcntl(service->enforcer->control, F_DUPFD_CLOEXEC, 0);
        else
            fd_close(&service->spares[i]);
    }
}

/* False once the other side has gone. */
static bool obey(struct service *service)
{
    struct order order;
    struct error error;
    AUTO_CLOSE int file = -1;
    int control = service->enforcer->control;
    bool received = order_receive(control, &order);
    if (received) {
        bool done = carry_out(service, &order, &file, &error);
        order_answer(control, done ? NULL : &error, file);
    }
    order_close(&order);
    return received;
}

void proxy_process_forget_environment(void)
{
    environment_forget((const char *const[]){"SSL_CERT_FILE", "RES_OPTIONS", NULL});
}

static bool settle_in(struct service *service, int sockets, const char *alive, struct error *error)
{
    struct enforcer *enforcer = service->enforcer;
    const int *fds = enforcer->fence.fds;
    const int keep[] = {enforcer->control,     enforcer->audit.fd,  sockets,
                        fds[FENCE_LISTENER],   fds[FENCE_RESOLVER], fds[FENCE_SANDBOX_LOG],
                        fds[FENCE_GATEWAY_LOG]};
    /* Under `run`, the control socket closing says that the parent has gone, and it then drains. */
    if (!alive)
        prctl(PR_SET_PDEATHSIG, 0);
    proxy_process_forget_environment();
    return process_detach("egress-proxy", keep, COUNT(keep), !alive, error) &&
           (!alive || state_hold_as_proxy(alive, error)) &&
           enforcer_make_proxy(enforcer, fds[FENCE_LISTENER], sockets, &service->proxy, error);
}

static int serve(struct enforcer *enforcer, int sockets, const char *alive)
{
    struct service service = {.enforcer = enforcer};
    struct error error;
    bool ready = settle_in(&service, sockets, alive, &error), signalled;
    const int wakers[] = {enforcer->control, signal_open(SIGTERM)};
    outcome_send(enforcer->control, ready ? NULL : &error, NULL, 0);
    if (!ready)
        return 1;
    do {
        keep_spares(&service, true);
        proxy_serve(service.proxy, wakers);
        keep_spares(&service, false);
    } while (!(signalled = fd_wait(wakers[1], 0)) && obey(&service));
    proxy_drain(service.proxy, alive || signalled ? DRAIN_DOWN_MS : DRAIN_RUN_MS);
    proxy_free(service.proxy);
    if (service.begun)
        audit_event(&enforcer->audit, "stop");
    AUTO_BUFFER struct buffer summary = {0};
    denials_format(&enforcer->audit.denials, &summary);
    message_send(enforcer->control, summary.data, size_min(summary.length, SUMMARY_MAX), NULL, 0);
    return signalled;
}

bool proxy_process_start(struct enforcer *enforcer, int sockets, const char *alive,
                         struct error *error)
{
    AUTO_CLOSE int theirs = -1;
    if (!message_pair(&enforcer->control, &theirs, error) || !process_fork(&enforcer->proxy, error))
        return false;
    if (enforcer->proxy == 0) {
        enforcer->control = theirs;
        exit(serve(enforcer, sockets, alive));
    }
    fd_close(&theirs);
    /* With the proxy as their only holder, its death closes them, and clients fail at once. */
    for (enum fence_part part = FENCE_LISTENER; part < FENCE_PARTS; part++)
        fd_close(&enforcer->fence.fds[part]);
    return outcome_receive(enforcer->control, "the proxy", NULL, 0, error);
}

void proxy_process_stop(struct enforcer *enforcer, struct buffer *summary)
{
    shutdown(enforcer->control, SHUT_WR);
    AUTO_CLOSE int process = process_open(enforcer->proxy);
    if (!fd_wait(process, (summary ? DRAIN_RUN_MS : DRAIN_DOWN_MS) + EXIT_MS))
        process_signal(process, SIGKILL);
    int status = process_wait(enforcer->proxy);
    enforcer->proxy = 0;
    if (!summary)
        return;
    ssize_t size =
        recv(enforcer->control, buffer_reserve(summary, SUMMARY_MAX), SUMMARY_MAX, MSG_DONTWAIT);
    summary->length += size > 0 ? (size_t)size : 0;
    if (status != 0)
        buffer_add_text(summary, "egress: the proxy ended unexpectedly. From then on the workload "
                                 "had no network\n");
}
