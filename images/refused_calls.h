/* The system calls that would get a workload past its namespaces. */
#pragma once

#include "base/base.h"

enum {
    ANY_ARGUMENTS = -1
};

/* The kernel reads only the low 32 bits of each of these arguments, so only those are compared. */
struct refused_call {
    const char *name;
    int argument;
    uint32_t value, code;
};

extern const struct refused_call refused_calls[];
extern const size_t refused_call_count;
