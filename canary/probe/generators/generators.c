#include "canary/probe/generators/generators.h"

const struct probe_table *const generators[] = {
    &generator_sweep,
    &generator_packets,
    NULL,
};
