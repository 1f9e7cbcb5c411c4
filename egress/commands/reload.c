#include "egress/commands/commands.h"
#include "egress/commands/reloading.h"

const char reload_help[] =
    "Usage: egress reload NAME [POLICY]\n\n"
    "Replaces the policy of a sandbox that is up, within the same execution. Connections that it\n"
    "no longer allows are reset, and budgets carry on. If the new policy is faulty, the old one\n"
    "stays. Prints the same JSON as `egress up`.\n\n" POLICY_FLAGS_HELP SECRET_FLAGS_HELP "\n"
    "Example:\n"
    "  egress reload build-42 -p tests-only.yaml\n";

int reload_main(struct args *args)
{
    return reloading_main(args, false);
}
