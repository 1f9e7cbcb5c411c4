/*
 * For the programs that write a seccomp filter at build time: see embed_filter in
 * cmake/Embed.cmake. Any call that a filter does not name ends the process.
 */
#pragma once

#include "base/base.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static inline void filter_add(scmp_filter_ctx filter, uint32_t action, const char *name,
                              unsigned count, const struct scmp_arg_cmp *tests)
{
    int number = seccomp_syscall_resolve_name(name);
    REQUIRE(number != __NR_SCMP_ERROR &&
            seccomp_rule_add_array(filter, action, number, count, tests) == 0);
}

static inline void filter_allow_if(scmp_filter_ctx filter, const char *name, unsigned argument,
                                   uint32_t mask, uint32_t value)
{
    filter_add(filter, SCMP_ACT_ALLOW, name, 1,
               &(struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, mask, value});
}

/* A filter that allows these calls, and memory that is not executable. */
static inline scmp_filter_ctx filter_begin(const char *const *allowed, size_t count)
{
    /* Libraries look for time zones, settings and the like, and carry on without them. */
    static const char *const refused[] = {"open",   "openat",    "stat",    "newfstatat", "statx",
                                          "access", "faccessat", "sysinfo", "uname"};
    REQUIRE(seccomp_api_set(3) == 0); /* or it asks the build's kernel, which may be an emulator */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    REQUIRE(filter &&
            seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0);
    for (size_t i = 0; i < count; i++)
        filter_add(filter, SCMP_ACT_ALLOW, allowed[i], 0, NULL);
    for (size_t i = 0; i < COUNT(refused); i++)
        filter_add(filter, SCMP_ACT_ERRNO(EACCES), refused[i], 0, NULL);
    filter_allow_if(filter, "mmap", 2, PROT_EXEC, 0);
    filter_allow_if(filter, "mprotect", 2, PROT_EXEC, 0);
    return filter;
}

/* Writes it to standard output, and gives the program's exit status. */
static inline int filter_write(scmp_filter_ctx filter)
{
    int result = seccomp_export_bpf(filter, STDOUT_FILENO);
    seccomp_release(filter);
    return result != 0;
}
