/* Writes the workload's seccomp filter to standard output, for the build to embed. */
#include "images/refused_calls.h"

#include <seccomp.h>
#include <unistd.h>

int main(void)
{
    uint32_t native = seccomp_arch_native();
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    /* A call through an architecture that is not listed kills the process. */
    REQUIRE(filter &&
            seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0);
    if (native == SCMP_ARCH_X86_64 || native == SCMP_ARCH_AARCH64)
        REQUIRE(seccomp_arch_add(filter,
                                 native == SCMP_ARCH_X86_64 ? SCMP_ARCH_X86 : SCMP_ARCH_ARM) == 0);
    for (size_t i = 0; i < refused_call_count; i++) {
        const struct refused_call *call = &refused_calls[i];
        struct scmp_arg_cmp test = {(unsigned)call->argument, SCMP_CMP_MASKED_EQ, UINT32_MAX,
                                    call->value};
        REQUIRE(seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(call->code),
                                       seccomp_syscall_resolve_name(call->name),
                                       call->argument != ANY_ARGUMENTS, &test) == 0);
    }
    int result = seccomp_export_bpf(filter, STDOUT_FILENO);
    seccomp_release(filter);
    return result != 0;
}
