/* The subcommands, one file each. */
#pragma once

#include "base/args.h"

enum {
    EXIT_HELD = 0,
    EXIT_ARRIVED = 1,
    EXIT_BAD_INPUT = 2,
    EXIT_INCONCLUSIVE = 3
};

extern const char run_help[], list_help[];
int list_main(struct args *args);
int run_main(struct args *args);
