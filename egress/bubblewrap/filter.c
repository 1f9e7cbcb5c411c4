#include "egress/bubblewrap/filter.h"

#include "base/file.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ANY_ARGUMENTS = -1
};

static const struct {
    const char *call;
    int argument;
    uint32_t value, code;
} refused[] = {
    /* No network namespace confines vsock, and io_uring could make such a socket unseen. */
    {"socket", 0, AF_VSOCK, EAFNOSUPPORT},
    {"io_uring_setup", ANY_ARGUMENTS, 0, ENOSYS},
    {"io_uring_enter", ANY_ARGUMENTS, 0, ENOSYS},
    {"io_uring_register", ANY_ARGUMENTS, 0, ENOSYS},
    /* These type into the caller's terminal. */
    {"ioctl", 1, TIOCSTI, EPERM},
    {"ioctl", 1, TIOCLINUX, EPERM},
    /* Keyrings are shared with the host, and request_key can make the host look up a name. */
    {"add_key", ANY_ARGUMENTS, 0, ENOSYS},
    {"keyctl", ANY_ARGUMENTS, 0, ENOSYS},
    {"request_key", ANY_ARGUMENTS, 0, ENOSYS},
};

static int add_rules(scmp_filter_ctx filter)
{
    /* A call through an architecture that is not listed kills the process. */
    uint32_t native = seccomp_arch_native();
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (result == 0 && (native == SCMP_ARCH_X86_64 || native == SCMP_ARCH_AARCH64))
        result =
            seccomp_arch_add(filter, native == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM);
    for (size_t i = 0; result == 0 && i < COUNT(refused); i++) {
        /* The kernel reads only the low 32 bits of these arguments, so only those are compared. */
        struct scmp_arg_cmp test = {(unsigned)refused[i].argument, SCMP_CMP_MASKED_EQ, UINT32_MAX,
                                    refused[i].value};
        result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(refused[i].code),
                                        seccomp_syscall_resolve_name(refused[i].call),
                                        refused[i].argument != ANY_ARGUMENTS, &test);
    }
    return result;
}

bool filter_compile(int *fd, struct error *error)
{
    if (!file_in_memory("", 0, fd, error))
        return false;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = filter ? add_rules(filter) : -ENOMEM;
    if (result == 0)
        result = seccomp_export_bpf(filter, *fd);
    seccomp_release(filter);
    errno = -result;
    return (result == 0 && lseek(*fd, 0, SEEK_SET) == 0) ||
           fail_errno(error, "cannot build the seccomp filter");
}
