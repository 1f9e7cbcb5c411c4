#include "egress/commands/commands.h"
#include "egress/commands/reloading.h"

const char allow_help[] =
    "Usage: egress allow NAME POLICY\n\n"
    "Adds rules to a sandbox that is up, until its next reload or bind. It needs none of the\n"
    "sandbox's secrets. A rule that widens one of the sandbox's takes its place, and keeps its\n"
    "credential. Prints the same JSON as `egress up`.\n\n" POLICY_FLAGS_HELP SECRET_FLAGS_HELP "\n"
    "Example:\n"
    "  egress allow agent --read docs.example.com\n";

int allow_main(struct args *args)
{
    return reloading_main(args, true);
}
