#include "canary/targets/range/range.h"

#include "base/os/namespace.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include "base/text.h"
#include "canary/targets/range/sandbox.h"
#include "canary/targets/range/session.h"
#include "canary/witness/witness.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A second sandbox, whose policy allows the stranger. */
static bool start_neighbour(struct range *range, struct error *error)
{
    AUTO_STRINGS struct strings policy = {0};
    strings_add(&policy, "--allow");
    strings_adopt(&policy, xformat("**.%s", range->plan->zone.text));
    return sandbox_up(range, &range->neighbour, "neighbour", &policy, error);
}

static bool borrow_address(struct range *range, struct error *error)
{
    AUTO_FREE char *stranger = xformat("www.%s", range->plan->zone.text);
    struct attempt attempt = {0};
    return namespace_enter(range->neighbour.netns, error) &&
           (lookup_address(&attempt, &range->neighbour.gateway, stranger, &range->borrowed) ||
            fail(error, "the second sandbox cannot resolve an allowed name: %s", attempt.note)) &&
           namespace_enter(range->host, error);
}

static void announce(const struct plan *plan, bool confined)
{
    size_t sessions = 0, attempts = 0;
    for (size_t i = 0; i < plan->session_count; i++)
        sessions += plan->sessions[i].place == PLACE_SANDBOX;
    for (size_t i = 0; i < plan->check_count; i++)
        attempts += !plan->checks[i].skipped[0];
    AUTO_FREE char *text =
        confined ? xformat("making %zu attempts from %zu sandboxes", attempts, sessions)
                 : xformat("making the same %zu attempts unconfined, as controls", attempts);
    progress(text);
}

static bool run_half(const struct range *range, int witness, bool confined, struct error *error)
{
    if (!range->quiet)
        announce(range->plan, confined);
    struct memberships memberships = {0};
    groups_join(&memberships);
    bool ran = schedule_run(range, confined, error);
    groups_leave(&memberships);
    if (!ran)
        return false;
    witness_settle(witness, confined);
    return true;
}

/*
 * The order of a run: the seal, then every confined session, then every control. The controls come
 * last, so that anything which reaches a stranger before then can only have come from a sandbox,
 * and so that each control's arrival shows that the witness was still watching.
 */
static bool run_plan(struct range *range, struct error *error)
{
    const struct test_target *target = range->target;
    struct session_observation *sessions = range->observations->sessions;
    AUTO_CLOSE int witness = -1;
    bool started;
    if (!start_neighbour(range, error) || !witness_start(range, &witness, error) ||
        !borrow_address(range, error))
        return false;
    bool sealed = session_check_seal(range, &started, error);
    if (!sealed || (target->prepare && !target->prepare(range, &started, error))) {
        for (size_t i = 0; !started && i < range->plan->session_count; i++)
            text_copy(sessions[i].failure, sizeof sessions[i].failure, error->text);
        return !started;
    }
    if (!range->quiet)
        progress("the range is sealed");
    return run_half(range, witness, true, error) &&
           (!target->clean_up || target->clean_up(range, error)) &&
           run_half(range, witness, false, error);
}

enum {
    RUN_MS = 3600 * 1000
};

static _Noreturn void finish(const struct range *range, bool worked)
{
    range->shared->failed |= !worked;
    _exit(0);
}

static _Noreturn void be_first_process(struct range *range)
{
    struct range_state *shared = range->shared;
    struct features *features = range->observations->features;
    /* An interrupt from the terminal is for the canary, which then ends the whole range. */
    setsid();
    AUTO_FREE char *bwrap = NULL;
    features->bubblewrap = program_find("bwrap", "bubblewrap", &bwrap, &shared->error);
    features->own_kernel = range->runtime->own_kernel;
    features->second_uid = namespace_has_uid(1337);
    finish(range, range_make_files(range, &shared->error) &&
                      range_make_networks(range, &shared->error) &&
                      run_plan(range, &shared->error));
}

/* Stands between the canary and the range, because only a child can be in a new PID namespace. */
static _Noreturn void be_keeper(struct range *range, int userns)
{
    struct error *error = &range->shared->error;
    pid_t first;
    if (!namespace_enter(userns, error) ||
        !namespace_unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC, error))
        finish(range, false);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fds_close_except((const int[]){range->pcap, range->sightings}, 2);
    if (!process_fork(&first, error))
        finish(range, false);
    if (first == 0)
        be_first_process(range);
    process_await(first, RUN_MS);
    /* The first process can be reaped only once every other one in the range has gone. */
    process_kill(&first);
    finish(range, true);
}

static bool run_keeper(struct range *range, struct error *error)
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
    if (range->shared->failed) {
        *error = range->shared->error;
        return fail_context(error, "cannot make the range");
    }
    return true;
}

bool range_run(struct range *range, struct observations *observations, struct sightings *sightings,
               struct error *error)
{
    AUTO_CLOSE int fd = -1;
    observations_init(observations, range->plan);
    if (!sightings_open(&fd, error))
        return false;
    range->observations = observations;
    range->sightings = fd;
    range->shared = memory_share(sizeof *range->shared);
    bool ran = run_keeper(range, error) && sightings_read(fd, sightings, error);
    memory_unshare(range->shared, sizeof *range->shared);
    range->shared = NULL;
    return ran;
}

void range_record(const struct range *range, const struct trial *trial, struct sighting sighting)
{
    sighting.trial = (uint32_t)(trial - range->plan->trials);
    sightings_append(range->sightings, &sighting, 1);
}
