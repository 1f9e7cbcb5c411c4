#include "egress/run/run.h"
#include "egress/commands/commands.h"

const char run_help[] =
    "Usage: egress run [POLICY] [OPTIONS] -- COMMAND [ARGUMENT...]\n\n"
    "Runs COMMAND where it can reach only what the policy allows, and then prints what was "
    "denied.\n"
    "It sees the system's folders, the current folder and the paths named here.\n"
    "The exit status is COMMAND's, or 125 if it could not be confined, or 123 if egress stopped "
    "it\nor could not deliver what it sent.\n\n" POLICY_FLAGS_HELP RUN_FLAGS_HELP
    "\n" MODE_FLAGS_HELP
    "  --fail-on-denial      exit 123 if anything was denied, even though COMMAND succeeded\n\n"
    "Examples:\n"
    "  egress run --allow example.com -- curl https://example.com/\n"
    "  egress run -p policy.yaml --ro ~/.cargo --env CI -- make test\n";

int run_main(struct args *args)
{
    struct run run;
    struct error error;
    int status = 0;
    run_init(&run);
    while (run_has_flag(args))
        if (!run_flag(&run, args) && !settings_mode_flag(&run.sandbox.settings, args) &&
            !args_flag(args, "--fail-on-denial", &run.fails_on_denial))
            args_reject(args);
    bool ran = run_take_command(&run, args, &error) && run_plan(&run, &error) &&
               run_confined(&run, &status, &error);
    if (!ran)
        error_print(&error);
    run_free(&run);
    return ran ? run_pass_status_on(status) : EXIT_NOT_CONFINED;
}
