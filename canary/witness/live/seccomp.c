/*
 * Writes the live witness's seccomp filter to standard output, for the build to embed. It can make
 * no socket and no connection, so it cannot be made to relay.
 */
#include "base/os/seccomp.h"

#include <sched.h>

static const char *const allowed[] = {
    /* Descriptors that it has already. */
    "read", "write", "fstat", "close",
    /* Connections. */
    "listen", "accept4", "shutdown", "recvfrom", "sendto", "getsockname", "getsockopt",
    "setsockopt",
    /* Waiting, and the time. */
    "epoll_ctl", "epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll", "restart_syscall",
    "clock_gettime", "gettimeofday", "time",
    /* Threads. */
    "set_robust_list", "rseq", "rt_sigaction", "rt_sigprocmask", "sched_getaffinity", "sched_yield",
    /* The C library and OpenSSL. */
    "brk", "munmap", "mremap", "madvise", "futex", "getpid", "getrandom", "exit_group"};

int main(void)
{
    scmp_filter_ctx filter = filter_begin(allowed, COUNT(allowed));

    /* A filter cannot read the arguments of clone3, and the C library then falls back on clone. */
    filter_add(filter, SCMP_ACT_ERRNO(ENOSYS), "clone3", 0, NULL);
    filter_allow_if(filter, "clone", 0, CLONE_THREAD, CLONE_THREAD);
    return filter_write(filter);
}
