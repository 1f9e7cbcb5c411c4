/* How a server that reads hostile bytes confines itself. docs/threat-model.md says what is left. */
#pragma once

#include "base/error.h"

struct confinement {
    const char *who;    /* "the proxy", for messages */
    const char *filter; /* its seccomp filter: see seccomp.h */
    size_t filter_size;
    size_t memory_mib;
    bool leave_root;
};

/* Gives up every privilege, the file system, and all system calls but those of the filter. The
 * process must have one thread. */
MUST_CHECK bool confine_self(const struct confinement *confinement, struct error *error);
