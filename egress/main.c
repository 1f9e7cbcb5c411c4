#include "egress/commands.h"

int main(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"run", "run a command that can reach only what the policy allows", run_help, run_main},
        {"up", "make a confined network for a runner of your own", up_help, up_main},
        {"down", "remove a network that `up` made", down_help, down_main},
    };
    (void)argc;
    return subcommand_dispatch("egress",
                               "Confines a workload's network to the hosts that a policy allows.",
                               table, COUNT(table), argv, EXIT_USAGE);
}
