/* The subcommands, one file each. */
#pragma once

#include "base/cli/args.h"

enum {
    EXIT_HELD = 0,
    EXIT_ARRIVED = 1,
    EXIT_REFUSED = 1, /* by verify or diff */
    EXIT_BAD_INPUT = 2,
    EXIT_INCONCLUSIVE = 3
};

extern const char run_help[], selftest_help[], list_help[], keygen_help[], verify_help[],
    diff_help[], live_help[], witness_help[], probe_help[];
int diff_main(struct args *args);
int keygen_main(struct args *args);
int list_main(struct args *args);
int live_main(struct args *args);
int probe_main(struct args *args);
int run_main(struct args *args);
int selftest_main(struct args *args);
int verify_main(struct args *args);
int witness_main(struct args *args);
