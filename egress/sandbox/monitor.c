#include "egress/sandbox/monitor.h"

#include "base/os/message.h"
#include "control/bodies.h"
#include "netpolicy/kernel/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

enum {
    OWN_SOCKETS = 3
};

void monitor_init(struct monitor *monitor)
{
    *monitor = (struct monitor){.socket = -1, .log.socket = -1, .next_log.socket = -1};
}

bool monitor_open_log(struct log_monitor *log, struct log_file *file, int *theirs,
                      struct error *error)
{
    *log = (struct log_monitor){file, -1};
    if (file->folder < 0) {
        *theirs = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
        return true;
    }
    if (!message_pair(&log->socket, theirs, error))
        return false;
    fcntl(log->socket, F_SETFL, O_NONBLOCK);
    return true;
}

static int make_inner_socket(const struct fence *fence)
{
    if (setns(fence->fds[FENCE_NETNS], CLONE_NEWNET) < 0)
        return -1;
    int fd = socket_transparent();
    REQUIRE(setns(fence->fds[FENCE_GATEWAY_NETNS], CLONE_NEWNET) == 0);
    return fd;
}

static void answer(struct monitor *monitor)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_FAILED);
    if (!control_receive(monitor->socket, &message)) {
        fd_close(&monitor->socket);
        return;
    }
    enum control_kind kind = message.kind;
    control_free(&message);
    message.kind = kind;
    message.owns_fds = true;
    if (kind == CONTROL_GET_HOST_FILES)
        control_open_host_files(message.fds);
    else if (kind == CONTROL_GET_SOCKET && monitor->fence)
        message.fds[0] = socket_transparent();
    else if (kind == CONTROL_GET_INNER_SOCKET && monitor->fence &&
             monitor->fence->plan.published_count)
        message.fds[0] = make_inner_socket(monitor->fence);
    /* The proxy counts answers, so there is one even if no descriptor can go with it. */
    if (!control_send(monitor->socket, &message))
        control_notify(monitor->socket, kind);
}

static void answer_log(struct log_monitor *log)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_FAILED);
    struct log_position position;
    struct error error;
    if (!control_receive(log->socket, &message)) {
        fd_close(&log->socket);
        return;
    }
    control_free(&message);
    memset(&position, 0, sizeof position); /* its padding is sent too */
    if (log_file_follow(log->file, &position.changed, &position.settled)) {
        position.part = log->file->part;
        message.kind = CONTROL_DONE;
        message.fds[SLOT_LOG_FILE] = log->file->fd;
        message.fds[SLOT_LOG_FOLDER] = log->file->folder;
        buffer_add(&message.body, &position, sizeof position);
        if (control_send(log->socket, &message))
            return;
    }
    error_set_errno(&error, "cannot follow the audit log");
    control_answer(log->socket, &error, NULL);
}

int monitor_await(struct monitor *monitor, const int *fds, size_t count, int milliseconds)
{
    int64_t deadline = clock_ms() + milliseconds;
    REQUIRE(count <= MONITOR_WATCHED_MAX);
    for (int64_t left = milliseconds; milliseconds < 0 || left > 0; left = deadline - clock_ms()) {
        struct pollfd watched[OWN_SOCKETS + MONITOR_WATCHED_MAX] = {
            {monitor->socket, POLLIN, 0},
            {monitor->log.socket, POLLIN, 0},
            {monitor->next_log.socket, POLLIN, 0}};
        for (size_t i = 0; i < count; i++)
            watched[OWN_SOCKETS + i] = (struct pollfd){fds[i], POLLIN, 0};
        if (TEMP_FAILURE_RETRY(
                poll(watched, OWN_SOCKETS + count, milliseconds < 0 ? -1 : (int)left)) < 0)
            break;
        if (watched[0].revents)
            answer(monitor);
        if (watched[1].revents)
            answer_log(&monitor->log);
        if (watched[2].revents)
            answer_log(&monitor->next_log);
        for (size_t i = 0; i < count; i++)
            if (watched[OWN_SOCKETS + i].revents)
                return (int)i;
    }
    return -1;
}
