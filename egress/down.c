#include "base/process.h"
#include "egress/commands.h"
#include "egress/state.h"

#include <signal.h>

const char down_help[] =
    "Usage: egress down NAME\n\n"
    "Ends the proxy of a sandbox that `egress up` made. Whatever still runs in the sandbox is\n"
    "left with no network. A sandbox that is not up is no error.\n";

enum {
    GRACE_MS = 2000,
    KILL_MS = 5000
};

static bool end_proxy(const struct state *state, struct error *error)
{
    pid_t pid = state_proxy(state);
    if (pid < 0)
        return fail(error, "the sandbox's proxy is in another PID namespace. Run this there");
    AUTO_CLOSE int process = pid ? process_open(pid) : -1;
    /* If the lock is still held, the descriptor names the proxy and no successor to its pid. */
    if (process < 0 || state_proxy(state) != pid)
        return true;
    process_signal(process, SIGTERM);
    if (!fd_wait(process, GRACE_MS))
        process_signal(process, SIGKILL);
    return fd_wait(process, KILL_MS) || fail(error, "the proxy, process %d, does not end", pid);
}

int down_main(struct args *args)
{
    struct state state = {.lock = -1};
    struct error error;
    const char *name = NULL;
    while (args_more(args))
        if (!args_word(args, &name))
            args_reject(args);
    bool understood = args_finish(args, &error) &&
                      (name || fail(&error, "name the sandbox. See egress down --help"));
    bool down = understood && state_open(&state, name, &error) && end_proxy(&state, &error);
    if (!down)
        error_print(&error);
    state_close(&state);
    return down ? 0 : understood ? 1 : EXIT_USAGE;
}
