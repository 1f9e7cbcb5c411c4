#include "egress/sandbox/proxy_process.h"

#include "base/os/message.h"
#include "base/os/namespace.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include "base/text.h"
#include "egress/sandbox/state.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EXIT_MS = 1200, /* how long it may take to end, once it has drained */
    REVOKE_MS = 5000
};

/* In the fork. It returns only with an error. */
static void become_proxy(char *program, bool make_ca, int control, const char *alive,
                         struct error *error)
{
    char *argv[] = {program, "serve", make_ca ? "--trust" : NULL, NULL};
    /* With no keeper, the control socket closing says that the parent has gone. It then drains. */
    if (!alive)
        prctl(PR_SET_PDEATHSIG, 0);
    REQUIRE(dup2(control, PROXY_CONTROL_FD) >= 0 && fcntl(PROXY_CONTROL_FD, F_SETFD, 0) == 0);
    if (!process_detach(PROXY_PROGRAM, (const int[]){PROXY_CONTROL_FD}, 1, !alive, error) ||
        (alive && !state_hold_as_proxy(alive, error)))
        return;
    execv(program, argv);
    error_set_errno(error, "cannot run %s", program);
}

bool proxy_process_spawn(struct proxy_process *proxy, bool make_ca, const char *alive,
                         struct error *error)
{
    /* Never from PATH, where a workload could have left one. */
    AUTO_FREE char *program = program_beside(PROXY_PROGRAM);
    AUTO_CLOSE int theirs = -1;
    *proxy = (struct proxy_process){.pidfd = -1, .control = -1, .counters = -1};
    monitor_init(&proxy->monitor);
    if (access(program, X_OK) < 0) {
        error_set_errno(error, "cannot run %s", program);
        return fail_remedy(error, "Install it beside egress");
    }
    if (!message_pair(&proxy->control, &theirs, error) || !process_fork(&proxy->pid, error))
        return false;
    if (proxy->pid == 0) {
        become_proxy(program, make_ca, theirs, alive, error);
        control_answer(PROXY_CONTROL_FD, error, NULL);
        _exit(1);
    }
    proxy->can_kill_anyone = namespace_capable(CAP_KILL) && (!alive || namespace_privileged());
    proxy->pidfd = process_open(proxy->pid);
    return proxy->pidfd >= 0 || fail_errno(error, "cannot watch the proxy");
}

bool proxy_process_start(struct proxy_process *proxy, struct settings *settings,
                         struct fence *fence, int drain_ms, struct error *error)
{
    AUTO_MESSAGE struct control_message request = control_message(CONTROL_START);
    struct execution *execution = &settings->execution;
    const struct cidr *pinned = settings->input.policy.pinned;
    struct proxy_start start = {.sandbox = settings->name,
                                .binding = {execution->tenant, execution->job, NULL},
                                .leave_root = proxy->can_kill_anyone,
                                .drain_ms = proxy->drain_ms = drain_ms,
                                .log_limit = settings->proxy.log_limit,
                                .pinned = {pinned[IPV4], pinned[IPV6]},
                                .plan = &fence->plan,
                                .upstream = &settings->proxy.upstream};
    wire_proxy_start(&(struct wire){.out = &request.body}, &start);
    /* With the proxy as their only holder, its death closes them, and clients fail at once. */
    request.owns_fds = true;
    for (enum fence_part part = FENCE_LISTENER; part < FENCE_PARTS; part++)
        request.fds[SLOT_FENCE + part - FENCE_LISTENER] = fd_take(&fence->fds[part]);
    struct monitor *monitor = &proxy->monitor;
    monitor->fence = fence->fds[FENCE_GATEWAY_NETNS] >= 0 ? fence : NULL;
    request.fds[SLOT_COUNTERS] = fd_take(&proxy->counters);
    if (!message_pair(&monitor->socket, &request.fds[SLOT_MONITOR], error) ||
        !monitor_open_log(&monitor->log, &execution->log_file, &request.fds[SLOT_LOG], error))
        return false;
    fcntl(monitor->socket, F_SETFL, O_NONBLOCK);
    return proxy_process_call(proxy, &request, NULL, error);
}

/* Gives whether all that it stands for has ended within the time. */
static bool hear_revokers(int socket, int64_t deadline, struct buffer *summary)
{
    struct error error;
    while (fd_wait(socket, (int)MAX(deadline - clock_ms(), 0))) {
        if (control_ends_with(socket, CONTROL_DONE))
            return true;
        if (!control_await(socket, "a minter", 0, NULL, &error)) {
            AUTO_FREE char *text = text_printable(error.text);
            buffer_format(summary, "egress: %s\n", text);
        }
    }
    return false;
}

static void add_revokers(struct proxy_process *proxy, int socket)
{
    AUTO_BUFFER struct buffer unheard = {0};
    for (size_t i = proxy->revoker_count; i-- > 0;) {
        if (!hear_revokers(proxy->revokers[i], 0, &unheard))
            continue;
        fd_close(&proxy->revokers[i]);
        proxy->revokers[i] = proxy->revokers[--proxy->revoker_count];
    }
    *APPEND(proxy->revokers, proxy->revoker_count) = fcntl(socket, F_DUPFD_CLOEXEC, 0);
}

void proxy_process_await_revocation(struct proxy_process *proxy, struct buffer *summary)
{
    int64_t deadline = clock_ms() + REVOKE_MS;
    while (proxy->revoker_count) {
        AUTO_CLOSE int socket = proxy->revokers[--proxy->revoker_count];
        if (socket >= 0)
            hear_revokers(socket, deadline, summary);
    }
}

bool proxy_process_call(struct proxy_process *proxy, const struct control_message *request,
                        struct control_message *reply, struct error *error)
{
    if (request->kind == CONTROL_PREPARE && request->fds[SLOT_REVOKERS] >= 0)
        add_revokers(proxy, request->fds[SLOT_REVOKERS]);
    /* A proxy that has ended may have left its reason. */
    if (!control_send(proxy->control, request) && errno != EPIPE)
        return fail_errno(error, "cannot pass a request to the proxy");
    monitor_await(&proxy->monitor, &proxy->control, 1, CONTROL_PROXY_MS);
    if (control_await(proxy->control, "the proxy", 0, reply, error))
        return true;
    return error->code == ENOTCONN &&
           fail_remedy(error, "Install egress and " PROXY_PROGRAM " from one build");
}

enum ending proxy_process_stop(struct proxy_process *proxy, struct buffer *summary)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_FAILED);
    struct stop_report report = {0};
    shutdown(proxy->control, SHUT_WR);
    /* Its last lookups and records need their files. */
    if (monitor_await(&proxy->monitor, &proxy->pidfd, 1, proxy->drain_ms + EXIT_MS) < 0)
        process_signal(proxy->pidfd, SIGKILL);
    int status = process_wait(proxy->pid);
    proxy->pid = 0;
    if (fd_wait(proxy->control, 0) && control_receive(proxy->control, &message)) {
        struct wire wire = wire_reading(&message.body);
        wire_stop_report(&wire, &report);
    }
    if (message.kind == CONTROL_STOPPED && report.summary)
        buffer_add_text(summary, report.summary);
    proxy->denied = message.kind != CONTROL_STOPPED || report.denied;
    proxy_process_await_revocation(proxy, summary);
    if (status == W_EXITCODE(PROXY_EXIT_UNDELIVERED, 0))
        return ENDING_LOST_DATA;
    return status == 0 ? ENDING_WELL : ENDING_LOST_PROXY;
}

void proxy_process_free(struct proxy_process *proxy)
{
    process_kill(&proxy->pid);
    fd_close(&proxy->pidfd);
    fd_close(&proxy->control);
    fd_close(&proxy->monitor.socket);
    fd_close(&proxy->monitor.log.socket);
    while (proxy->revoker_count)
        fd_close(&proxy->revokers[--proxy->revoker_count]);
    free(proxy->revokers);
}
