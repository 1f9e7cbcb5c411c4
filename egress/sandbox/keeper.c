#include "egress/sandbox/keeper.h"

#include "base/os/file.h"
#include "base/os/message.h"
#include "base/os/namespace.h"
#include "base/os/process.h"
#include "base/os/signals.h"
#include "base/text.h"
#include "control/counters.h"
#include "egress/sandbox/proxy_process.h"
#include "netpolicy/kernel/adopt.h"
#include "netpolicy/kernel/wiring.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    HIGH_FD = 512,
    HIGH_FD_SPREAD = 480
};

struct keeper {
    struct sandbox *sandbox; /* the fork's copy of its command's */
    struct proxy_process proxy;
    enum phase phase;
    struct log_file bound; /* the log of the latest `bind`, unless that chose the one of `up` */
    bool reports;
    int alive, listener, client, host;
    int until, signal; /* each turns readable when the sandbox is to end */
};

static void enter(struct keeper *keeper, enum phase phase)
{
    if (phase != keeper->phase)
        state_write_phase(keeper->alive, phase);
    keeper->phase = phase;
}

/* The proxy ends one log and begins the next, so both are served until it answers. */
static bool pass_bind_on(struct keeper *keeper, struct control_message *request,
                         struct error *error)
{
    struct monitor *monitor = &keeper->proxy.monitor;
    struct wire wire = wire_reading(&request->body);
    AUTO_BUFFER struct buffer unheard = {0}; /* the minters tell the system's log too */
    struct binding binding;
    struct log_file given, *of_up = &keeper->sandbox->settings.execution.log_file;
    wire_binding(&wire, &binding);
    log_file_adopt(&given, fd_take(&request->fds[SLOT_LOG_FILE]),
                   fd_take(&request->fds[SLOT_LOG_FOLDER]),
                   binding.log_name ? binding.log_name : "");
    fd_close(&request->fds[SLOT_LOG]);
    bool done = monitor_open_log(&monitor->next_log, binding.log_name ? &given : of_up,
                                 &request->fds[SLOT_LOG], error) &&
                proxy_process_call(&keeper->proxy, request, NULL, error);
    if (done)
        proxy_process_await_revocation(&keeper->proxy, &unheard);
    fd_close(&monitor->log.socket);
    log_file_close(&keeper->bound);
    keeper->bound = given;
    monitor->log = (struct log_monitor){binding.log_name ? &keeper->bound : of_up,
                                        fd_take(&monitor->next_log.socket)};
    return done;
}

/* A proxy that cannot be told to allow less must not go on. */
static bool pass_on(struct keeper *keeper, struct control_message *request,
                    struct control_message *reply, struct error *error)
{
    enum control_kind kind = request->kind;
    if (kind == CONTROL_RELOAD || kind == CONTROL_FINISH)
        return true;
    if (kind == CONTROL_BIND ? pass_bind_on(keeper, request, error)
                             : proxy_process_call(&keeper->proxy, request, reply, error))
        return true;
    if (error->code != ETIMEDOUT && kind != CONTROL_BIND && kind != CONTROL_CLOSE)
        return false;
    process_signal(keeper->proxy.pidfd, SIGKILL);
    enter(keeper, PHASE_STOPPING);
    return fail_remedy(error, "The sandbox was taken down");
}

static void serve_client(struct keeper *keeper)
{
    AUTO_MESSAGE struct control_message request = control_message(CONTROL_FAILED);
    AUTO_MESSAGE struct control_message reply = control_message(CONTROL_DONE);
    struct error error;
    if (!control_receive(keeper->client, &request)) {
        fd_close(&keeper->client);
        control_free(&request);
        request.kind = CONTROL_CLOSE; /* which a sandbox at rest refuses */
    }
    enum phase next = phase_after(keeper->phase, request.kind);
    bool done = next != PHASE_ABSENT;
    if (!done)
        error_set(&error, "the sandbox is %s, and cannot do that now", phase_name(keeper->phase));
    else if (next != PHASE_STOPPING)
        done = pass_on(keeper, &request, &reply, &error);
    if (done)
        enter(keeper, next);
    if (keeper->client >= 0)
        control_answer(keeper->client, done ? NULL : &error, &reply);
}

/*
 * The state folder is private, and no runner should show it. If one does, a client is still refused
 * in the sandbox's network, and in any that a workload could make with a user namespace of its own.
 */
static bool is_outsider(const struct keeper *keeper, int client)
{
    AUTO_CLOSE int network = ioctl(client, SIOCGSKNS);
    if (network < 0)
        return errno == EPERM; /* it is beyond our power, as no workload's is */
    if (namespace_same(network, keeper->host))
        return true;
    AUTO_CLOSE int owner = ioctl(network, NS_GET_USERNS);
    AUTO_CLOSE int above = ioctl(owner, NS_GET_PARENT); /* which our own does not tell us */
    return !namespace_same(network, keeper->sandbox->fence.fds[FENCE_NETNS]) && owner >= 0 &&
           above < 0;
}

static void greet(const struct keeper *keeper)
{
    AUTO_MESSAGE struct control_message greeting = control_message(CONTROL_DONE);
    const struct sandbox *sandbox = keeper->sandbox;
    buffer_add(&greeting.body, &sandbox->facts, sizeof sandbox->facts);
    memcpy(greeting.fds, sandbox->fence.fds, SLOT_HOST_NETNS * sizeof(int));
    greeting.fds[SLOT_HOST_NETNS] = keeper->host;
    control_send(keeper->client, &greeting);
}

static void admit(struct keeper *keeper)
{
    AUTO_CLOSE int client = accept4(keeper->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct error error;
    if (client < 0)
        return;
    if (is_outsider(keeper, client)) {
        keeper->client = fd_take(&client);
        greet(keeper);
        return;
    }
    error_set(&error,
              "a sandbox cannot be changed from inside one. Run this where `egress up` was run");
    control_answer(client, &error, NULL);
}

static void serve(struct keeper *keeper)
{
    while (keeper->phase != PHASE_STOPPING) {
        bool has_client = keeper->client >= 0;
        const int watched[] = {keeper->until, keeper->proxy.pidfd, keeper->signal,
                               has_client ? keeper->client : keeper->listener};
        if (monitor_await(&keeper->proxy.monitor, watched, COUNT(watched), -1) !=
            COUNT(watched) - 1)
            return;
        (has_client ? serve_client : admit)(keeper);
    }
}

/*
 * The namespaces are published as /proc/PID/fd/N. If the keeper dies and its pid is reused, a rare
 * N makes that path fail, where /proc/PID/ns/net would name the host's network.
 */
static bool move_high(int *fd, struct error *error)
{
    uint16_t random;
    random_fill(&random, sizeof random);
    int moved = fcntl(*fd, F_DUPFD_CLOEXEC, HIGH_FD + random % HIGH_FD_SPREAD);
    if (moved < 0)
        return fail(error, "the limit on open files is too low. Raise it: ulimit -n 1024");
    fd_close(fd);
    *fd = moved;
    return true;
}

static bool leave_caller(struct keeper *keeper, struct error *error)
{
    struct sandbox *sandbox = keeper->sandbox;
    const struct log_file *log = &sandbox->settings.execution.log_file;
    int keep[FENCE_PARTS + 6] = {keeper->alive, keeper->listener, keeper->client,
                                 keeper->until, log->fd,          log->folder};
    memcpy(keep + 6, sandbox->fence.fds, sizeof sandbox->fence.fds);
    sandbox->state.lock = -1;
    /* From here on, the client hanging up is what says that the command has gone. */
    prctl(PR_SET_PDEATHSIG, 0);
    signal(SIGPIPE, SIG_IGN);
    /* The limit also bounds the descriptors that all of this user's processes have in flight. */
    descriptor_limit_raise();
    return process_detach("egress-keeper", keep, COUNT(keep), false, error);
}

/* It is written whole, so that a full disk cannot fault the proxy's mapping of it. */
static bool make_counters(const struct state *state, int *fd, struct error *error)
{
    static const struct counters none;
    AUTO_FREE char *path = state_path(state, "counters");
    if (!file_write(path, &none, sizeof none, 0600, error))
        return false;
    *fd = open(path, O_RDWR | O_CLOEXEC);
    return *fd >= 0 || fail_errno(error, "cannot open %s", path);
}

/* Leaves this process in the gateway. */
static bool build(struct keeper *keeper, struct error *error)
{
    struct settings *settings = &keeper->sandbox->settings;
    struct fence *fence = &keeper->sandbox->fence;
    int drain_ms = keeper->reports ? PROXY_LONG_DRAIN_MS : PROXY_SHORT_DRAIN_MS;
    if (!proxy_process_spawn(&keeper->proxy, settings_need_ca(settings),
                             keeper->sandbox->state.alive, error) ||
        !make_counters(&keeper->sandbox->state, &keeper->proxy.counters, error) ||
        !namespace_open(0, "net", &keeper->host, error) ||
        !fence_create_here(fence, &settings->input.policy, error) ||
        !fence_join(fence->fds[FENCE_GATEWAY_NETNS], error) ||
        !proxy_process_start(&keeper->proxy, settings, fence, drain_ms, error))
        return false;
    keeper->signal = signal_open(SIGTERM);
    return move_high(&fence->fds[FENCE_NETNS], error) &&
           move_high(&fence->fds[FENCE_USERNS], error);
}

static void gather_facts(struct sandbox *sandbox, pid_t proxy)
{
    struct sandbox_facts *facts = &sandbox->facts;
    const char *roots = getenv("SSL_CERT_FILE");
    facts->keeper = getpid();
    facts->proxy = proxy;
    facts->netns = sandbox->fence.fds[FENCE_NETNS];
    facts->userns = sandbox->fence.fds[FENCE_USERNS];
    facts->audits = sandbox->settings.input.auditing;
    facts->plan = sandbox->fence.plan;
    memcpy(facts->pinned, sandbox->settings.input.policy.pinned, sizeof facts->pinned);
    text_copy(facts->roots, sizeof facts->roots, roots ? roots : "");
    text_copy(facts->log, sizeof facts->log, sandbox->settings.execution.log_path);
}

static void stop_proxy(struct keeper *keeper)
{
    bool taken_down = fd_wait(keeper->signal, 0);
    AUTO_MESSAGE struct control_message message =
        control_message(taken_down ? CONTROL_TAKEN_DOWN : CONTROL_STOPPED);
    AUTO_BUFFER struct buffer summary = {0};
    /* The workload may still be running, and its connections would never finish. */
    if (taken_down)
        process_signal(keeper->proxy.pidfd, SIGTERM);
    struct stop_report report = {.ending = proxy_process_stop(&keeper->proxy, &summary)};
    report.summary = buffer_text(&summary);
    report.denied = keeper->proxy.denied;
    wire_stop_report(&(struct wire){.out = &message.body}, &report);
    if (keeper->reports)
        control_send(keeper->until, &message);
}

bool keeper_was_taken_down(int socket)
{
    return control_ends_with(socket, CONTROL_TAKEN_DOWN);
}

enum ending keeper_await_report(int socket, struct buffer *summary, bool *denied)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_FAILED);
    struct stop_report report = {0};
    *denied = true;
    if (!control_receive(socket, &message))
        return ENDING_LOST_PROXY;
    struct wire wire = wire_reading(&message.body);
    wire_stop_report(&wire, &report);
    buffer_add_text(summary, report.summary ? report.summary : "");
    *denied = report.denied;
    return report.ending;
}

static void take_down(struct keeper *keeper)
{
    struct sandbox *sandbox = keeper->sandbox;
    enter(keeper, PHASE_STOPPING);
    fd_close(&keeper->listener);
    fd_close(&keeper->client);
    stop_proxy(keeper);
    if (sandbox->fence.plan.adopted) {
        AUTO_FREE char *note = state_path(&sandbox->state, "netns");
        adopt_release(sandbox->fence.fds[FENCE_NETNS]);
        unlink(note);
    }
    fd_close(&keeper->alive);
    state_close(&sandbox->state);
}

static void keep(struct keeper *keeper)
{
    struct sandbox *sandbox = keeper->sandbox;
    struct error error;
    if (!state_hold_as_keeper(sandbox->state.alive, &keeper->alive, &error) ||
        !sandbox_listen(&sandbox->state, &keeper->listener, &error) ||
        !leave_caller(keeper, &error) || !build(keeper, &error)) {
        process_kill(&keeper->proxy.pid);
        control_answer(keeper->client, &error, NULL);
        return;
    }
    gather_facts(sandbox, keeper->proxy.pid);
    settings_forget_secrets(&sandbox->settings, true);
    greet(keeper);
    serve(keeper);
    take_down(keeper);
}

bool keeper_start(struct sandbox *sandbox, int until, bool reports, struct error *error)
{
    AUTO_CLOSE int theirs = -1;
    pid_t pid;
    if (!message_pair(&sandbox->keeper, &theirs, error) || !process_fork(&pid, error))
        return false;
    if (pid == 0) {
        struct keeper keeper = {sandbox, .phase = PHASE_STARTING, .reports = reports,
                                .client = theirs, .until = until};
        log_file_init(&keeper.bound);
        keep(&keeper);
        _exit(0);
    }
    fence_close(&sandbox->fence);
    log_file_close(&sandbox->settings.execution.log_file);
    return true;
}
