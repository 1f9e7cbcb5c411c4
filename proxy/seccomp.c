/*
 * Writes the proxy's seccomp filter to standard output, for the build to embed. Any call that is
 * not here ends the proxy. docs/threat-model.md has the reviewed list, and a test holds this to it.
 */
#include "base/os/seccomp.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

static const char *const allowed[] = {
    /* Descriptors that it has already. */
    "read", "write", "writev", "lseek", "fstat", "close", "splice", "pipe2",
    /* Connections. */
    "accept4", "connect", "shutdown", "recvfrom", "recvmsg", "sendto", "sendmsg", "getsockname",
    "getpeername", "getsockopt", "setsockopt",
    /* Waiting, and the time. */
    "epoll_ctl", "epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll", "restart_syscall",
    "clock_gettime", "gettimeofday", "time",
    /* The C library and OpenSSL. */
    "brk", "munmap", "mremap", "madvise", "futex", "getpid", "getrandom", "exit_group"};

static void allow_sockets(scmp_filter_ctx filter, uint32_t family, uint32_t type)
{
    const struct scmp_arg_cmp tests[] = {
        {0, SCMP_CMP_MASKED_EQ, UINT32_MAX, family},
        {1, SCMP_CMP_MASKED_EQ, ~(uint32_t)(SOCK_NONBLOCK | SOCK_CLOEXEC), type},
        {2, SCMP_CMP_MASKED_EQ, UINT32_MAX, 0}};
    filter_add(filter, SCMP_ACT_ALLOW, "socket", COUNT(tests), tests);
}

int main(void)
{
    static const uint32_t controls[] = {F_GETFL, F_SETFL, F_SETFD, F_DUPFD_CLOEXEC, F_SETPIPE_SZ};
    static const uint32_t families[] = {AF_INET, AF_INET6};
    scmp_filter_ctx filter = filter_begin(allowed, COUNT(allowed));
    for (size_t i = 0; i < COUNT(controls); i++)
        filter_allow_if(filter, "fcntl", 1, UINT32_MAX, controls[i]);
    for (size_t i = 0; i < COUNT(families); i++) {
        allow_sockets(filter, families[i], SOCK_STREAM);
        allow_sockets(filter, families[i], SOCK_DGRAM);
    }
    filter_allow_if(filter, "ioctl", 1, UINT32_MAX, SIOCOUTQ);
    return filter_write(filter);
}
