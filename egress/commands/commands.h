/* The subcommands, one file each. */
#pragma once

#include "base/cli/args.h"

enum {
    EXIT_USAGE = 2,
    EXIT_RUN_FAILED = 123, /* the command started, and then egress failed the run */
    EXIT_NOT_CONFINED = 125
};

extern const char run_help[], up_help[], reload_help[], bind_help[], down_help[], log_help[],
    ls_help[], proxy_help[];
extern const char check_help[], explain_help[], import_help[];
int check_main(struct args *args);
int explain_main(struct args *args);
int import_main(struct args *args);
int run_main(struct args *args);
int up_main(struct args *args);
int reload_main(struct args *args);
int bind_main(struct args *args);
int down_main(struct args *args);
int log_main(struct args *args);
int ls_main(struct args *args);
int proxy_main(struct args *args);

extern const char allow_help[], watch_help[], metrics_help[];
int allow_main(struct args *args);
int watch_main(struct args *args);
int metrics_main(struct args *args);

extern const char doctor_help[], learn_help[];
int doctor_main(struct args *args);
int learn_main(struct args *args);
