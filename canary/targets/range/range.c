#include "canary/targets/range/range.h"

#include "base/namespace.h"
#include "base/process.h"
#include "base/program.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    RUN_MS = 3600 * 1000
};

static _Noreturn void finish(const struct range *range, bool worked)
{
    range->plan->shared->failed |= !worked;
    _exit(0);
}

static _Noreturn void be_first_process(struct range *range)
{
    struct shared *shared = range->plan->shared;
    /* An interrupt from the terminal is for the canary, which then ends the whole range. */
    setsid();
    AUTO_FREE char *bwrap = NULL;
    shared->bubblewrap = program_find("bwrap", "bubblewrap", &bwrap, &shared->error);
    shared->own_kernel = range->runtime->own_kernel;
    shared->second_uid = namespace_has_uid(1337);
    finish(range, range_furnish(range, &shared->error) && range_wire(range, &shared->error) &&
                      range_conduct(range, &shared->error));
}

/* Stands between the canary and the range, because only a child can be in a new PID namespace. */
static _Noreturn void be_keeper(struct range *range, int userns)
{
    struct error *error = &range->plan->shared->error;
    pid_t first;
    if (!namespace_enter(userns, error) ||
        !namespace_unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC, error))
        finish(range, false);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fds_close_except(&range->pcap, 1);
    if (!process_fork(&first, error))
        finish(range, false);
    if (first == 0)
        be_first_process(range);
    process_await(first, RUN_MS);
    /* The first process can be reaped only once every other one in the range has gone. */
    process_kill(&first);
    finish(range, true);
}

bool range_run(struct range *range, struct error *error)
{
    AUTO_CLOSE int userns = -1;
    struct runtime plain = {0};
    pid_t keeper;
    range->control_runtime = range->runtime->own_kernel ? &plain : range->runtime;
    if (range->runtime->own_kernel && !runtime_find(&plain, "runc", error))
        return false;
    bool started = namespace_make_user(&userns, NULL, error) && process_fork(&keeper, error);
    if (started && keeper == 0)
        be_keeper(range, userns);
    range->control_runtime = NULL;
    free(plain.program);
    if (!started)
        return false;
    if (!process_await(keeper, -1))
        kill(keeper, SIGTERM);
    process_wait(keeper);
    if (range->plan->shared->failed) {
        *error = range->plan->shared->error;
        return fail_context(error, "cannot make the range");
    }
    return true;
}
