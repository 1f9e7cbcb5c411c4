#include "egress/bubblewrap/filter.h"

#include "base/file.h"
#include "images/refused_calls.h"

#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

static int add_rules(scmp_filter_ctx filter)
{
    /* A call through an architecture that is not listed kills the process. */
    uint32_t native = seccomp_arch_native();
    int result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    if (result == 0 && (native == SCMP_ARCH_X86_64 || native == SCMP_ARCH_AARCH64))
        result =
            seccomp_arch_add(filter, native == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM);
    for (size_t i = 0; result == 0 && i < refused_call_count; i++) {
        const struct refused_call *call = &refused_calls[i];
        struct scmp_arg_cmp test = {(unsigned)call->argument, SCMP_CMP_MASKED_EQ, UINT32_MAX,
                                    call->value};
        result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(call->code),
                                        seccomp_syscall_resolve_name(call->name),
                                        call->argument != ANY_ARGUMENTS, &test);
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
