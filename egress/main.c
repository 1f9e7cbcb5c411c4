#include "base/cli/subcommand.h"
#include "base/os/process.h"
#include "base/text.h"
#include "egress/commands/commands.h"

/* Where 1 is a verdict, or a workload may exit with 2, our own failure must not look like it. */
static int failure_status(const char *command)
{
    static const char *const confining[] = {"run",    "learn", "up",    "allow",
                                            "reload", "bind",  "proxy", NULL};
    if (text_listed(command, confining))
        return EXIT_NOT_CONFINED;
    return text_equal(command, "doctor") || text_equal(command, "down") ? 1 : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    static const struct subcommand table[] = {
        {"run", "run a command that can reach only what the policy allows", run_help, run_main},
        {"learn", "write the tightest policy under which a trusted command passes", learn_help,
         learn_main},
        {"up", "make a confined network for a runner of your own", up_help, up_main},
        {"allow", "add rules to a network that is up", allow_help, allow_main},
        {"watch", "show a network's decisions, and ask you about new hosts", watch_help,
         watch_main},
        {"reload", "change the policy of a network that is up", reload_help, reload_main},
        {"bind", "hand a network that is up to a new execution", bind_help, bind_main},
        {"down", "remove a network that `up` made", down_help, down_main},
        {"ls", "list the networks that are up", ls_help, ls_main},
        {"check", "find the faults and the risks in a policy", check_help, check_main},
        {"explain", "say whether a policy allows a URL, and why", explain_help, explain_main},
        {"import", "translate another tool's allowlist into a policy", import_help, import_main},
        {"log", "summarise, follow or verify an audit log", log_help, log_main},
        {"metrics", "print or serve counts for Prometheus", metrics_help, metrics_main},
        {"doctor", "check that this machine has what is needed", doctor_help, doctor_main},
        {"proxy", "run the proxy alone, for a fence of your own", proxy_help, proxy_main},
    };
    memory_set_exit(failure_status(argc > 1 ? argv[1] : ""), process_hang_up);
    return subcommand_dispatch("egress",
                               "Confines a workload's network to the hosts that a policy allows.",
                               table, COUNT(table), argv, EXIT_USAGE);
}
