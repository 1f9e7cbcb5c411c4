/* The OCI runtimes that can run an image. Adding one is a row in runtime.c. */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct runtime {
    const char *name;
    char *program;
    const char *const *options; /* those that go before `run` */
    /* The workload talks to a kernel of the runtime's own, which lacks some kinds of socket, and
     * inherits no descriptor but its streams. */
    bool own_kernel;
};

MUST_CHECK bool runtime_find(struct runtime *runtime, const char *name, struct error *error);

/*
 * Appends the command that runs the bundle in the current folder, makes no cgroup, and writes the
 * file `pid` there. `inherited` descriptors from 3 on are passed to the container.
 */
void runtime_command(const struct runtime *runtime, const char *state, const char *id,
                     int inherited, struct strings *argv);
