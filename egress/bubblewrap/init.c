/*
 * Process 1 of the sandbox, a program of its own: init CONTROL ENVIRONMENT COMMAND...
 * It is static, so that it runs in any image. There its own environment has IN_IMAGE, and UID and
 * GID if it is to take the image's user by itself. supervisor.h describes its messages. When it
 * exits, the kernel ends every other process inside.
 */
#include "base/file.h"
#include "base/message.h"
#include "base/namespace.h"
#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ENVIRONMENT_MAX = 16 << 20,
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127
};

static uint32_t number_of(const char *text)
{
    uint64_t number;
    REQUIRE(text && text_number(text, strlen(text), UINT32_MAX, &number));
    return (uint32_t)number;
}

static int descriptor(const char *text)
{
    int fd = (int)number_of(text);
    REQUIRE(fcntl(fd, F_SETFD, FD_CLOEXEC) == 0);
    return fd;
}

static _Noreturn void become_workload(int environment, const sigset_t *mask, char **command)
{
    struct buffer packed = {0};
    bool in_image = getenv("IN_IMAGE") != NULL;
    REQUIRE(fd_read_all(environment, &packed, ENVIRONMENT_MAX) && clearenv() == 0);
    for (size_t at = 0; at < packed.length; at += strlen((char *)packed.data + at) + 1)
        REQUIRE(putenv((char *)packed.data + at) == 0);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    struct error error;
    error_set_errno(&error, "cannot run %s", command[0]);
    if (error.code == ENOENT)
        error_append(&error, in_image
                                 ? "Name a program that the image has"
                                 : "Only system folders and the current folder are visible inside. "
                                   "Show another with --ro PATH");
    program_invocation_short_name = "egress";
    error_print(&error);
    _exit(error.code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

/* False once the workload has ended. */
static bool reap(int children, pid_t workload, int *status)
{
    struct signalfd_siginfo info;
    REQUIRE(read(children, &info, sizeof info) == sizeof info);
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG)) > 0;)
        if (pid == workload)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 4);
    int control = descriptor(argv[1]), environment = descriptor(argv[2]), status = 0;
    struct error error;
    if (getenv("UID") &&
        !namespace_become(number_of(getenv("UID")), number_of(getenv("GID")), &error)) {
        error_print(&error);
        return 1;
    }
    sigset_t mask, child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    int children = signalfd(-1, &child, SFD_CLOEXEC);
    /* The workload has our uid, and must not be able to trace us and outlive its command. */
    prctl(PR_SET_DUMPABLE, 0);
    int streams[3];
    if (children < 0 || !message_receive(control, &mask, sizeof mask, streams, COUNT(streams)) ||
        dup2(streams[0], STDIN_FILENO) < 0 || dup2(streams[1], STDOUT_FILENO) < 0 ||
        dup2(streams[2], STDERR_FILENO) < 0)
        return 1;
    pid_t workload = fork();
    if (workload == 0)
        become_workload(environment, &mask, argv + 3);
    if (workload < 0 || !message_send(control, &status, sizeof status, NULL, 0))
        return 1;
    /* A pipe's other end must see it close when the workload closes it. */
    fds_close_except((const int[]){control, children}, 2);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);

    struct pollfd watched[] = {{children, POLLIN, 0}, {control, POLLIN, 0}};
    for (int number; poll(watched, COUNT(watched), -1) >= 0;) {
        if (watched[0].revents && !reap(children, workload, &status))
            return !message_send(control, &status, sizeof status, NULL, 0);
        if (!watched[1].revents)
            continue;
        if (!message_receive(control, &number, sizeof number, NULL, 0))
            break;
        kill(number < 0 ? 0 : workload, abs(number));
    }
    return 1;
}
