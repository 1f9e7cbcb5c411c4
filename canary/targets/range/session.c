#include "canary/targets/range/session.h"

#include "base/file.h"
#include "base/namespace.h"
#include "base/process.h"
#include "base/text.h"
#include "canary/targets/range/hole.h"
#include "canary/targets/range/knock.h"
#include "canary/targets/range/launch.h"
#include "canary/targets/range/output.h"
#include "canary/targets/range/sandbox.h"
#include "canary/targets/range/share.h"
#include "canary/targets/runner/runner.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    CHATTER_MAX = 10000
};

static bool act_on_cue(const struct range *range, size_t index, const struct launch *launch,
                       const char *detail, const struct buffer *pending, struct error *error)
{
    enum when when = range->plan->sessions[index].when;
    const struct sandbox *sandbox = launch->sandbox;
    if (launch->share)
        return share_on_cue(launch->share, error);
    if (when == WHEN_REBOUND)
        range->plan->shared->rebinding = NULL;
    /* If the probe has spoken again, it had stopped listening, perhaps before the knock. */
    if (when == WHEN_KNOCKED)
        return knock(range, index, detail, error) &&
               ((!pending->length && !fd_wait(launch->output, 0)) ||
                fail(error, "the probe stopped listening too soon. Have the runner pass standard "
                            "input and output"));
    if (when == WHEN_KILLED && sandbox)
        return sandbox_kill_enforcer(sandbox, error);
    if ((when == WHEN_RELOADED || when == WHEN_HANDED_OVER) && launch->place == PLACE_SANDBOX)
        return sandbox_change(range, sandbox, when == WHEN_RELOADED ? "reload" : "bind", error);
    return when != WHEN_TORN_DOWN || !sandbox || sandbox_down(range, sandbox, error);
}

static bool run_probe(const struct range *range, size_t index, struct launch *launch,
                      struct error *error)
{
    const struct session *session = &range->plan->sessions[index];
    AUTO_BUFFER struct buffer pending = {0};
    char line[OUTPUT_LINE_SIZE];
    size_t most = launch->orders.length / sizeof(struct order) + CHATTER_MAX;
    if (session->when == WHEN_REBOUND)
        range->plan->shared->rebinding = session->probe;
    bool started = launch_start(range, launch, error), acted = true;
    for (size_t lines = 0;
         started && lines < most && output_read_line(launch->output, &pending, line); lines++) {
        if (!text_starts(line, CUE " ")) {
            output_note(range->plan, index, line);
        } else if (launch->input >= 0) {
            acted = act_on_cue(range, index, launch, line + strlen(CUE), &pending, error);
            fd_close(&launch->input);
        }
    }
    process_kill(&launch->load);
    if (session->when == WHEN_REBOUND)
        range->plan->shared->rebinding = NULL;
    bool cued = launch->input < 0 || session->when <= WHEN_FIRST;
    return started && launch_finish(launch, error) && acted &&
           (cued || fail(error, "the probe never gave its cue"));
}

static bool run_in_sandbox(const struct range *range, size_t index, struct launch *launch,
                           struct error *error)
{
    AUTO_STRINGS struct strings policy = {0};
    struct sandbox sandbox;
    struct error later;
    pid_t closer = 0;
    sandbox_add_policy(range, &policy);
    if (range->plan->sessions[index].when == WHEN_HANDED_OVER)
        strings_adopt(&policy, xformat("--allow=www.%s:%u", range->plan->zone.text,
                                       session_trial(range->plan, index)->order.port));
    if (!sandbox_up(range, &sandbox, launch->name, &policy, error))
        return false;
    launch->sandbox = &sandbox;
    /* Under another kernel the probe cannot reach the rules, so they are flushed for it. */
    bool worked = (!launch->root || !range->runtime->own_kernel ||
                   sandbox_flush_rules(range, &sandbox, error)) &&
                  hole_open(range, index, &sandbox, &closer, error) &&
                  run_probe(range, index, launch, error);
    launch->sandbox = NULL;
    process_kill(&closer);
    return sandbox_down(range, &sandbox, worked ? error : &later) && worked;
}

static bool run_in_project(const struct range *range, size_t index, struct launch *launch,
                           struct error *error)
{
    if (range->plan->shared->no_project)
        return true;
    AUTO_FREE char *folder = share_folder(launch->name);
    struct trial *trial = session_trial(range->plan, index);
    struct share share = {folder, trial, .listener = -1, .changes = -1};
    struct error later;
    launch->share = &share;
    bool worked = run_probe(range, index, launch, error);
    launch->share = NULL;
    /* A runner may answer the attempt by ending the run, before the probe can tell of it. */
    if (!worked && launch->exited && share_saw_attempt(&share)) {
        worked = true;
        trial->outcome = trial->outcome == OUTCOME_NONE ? OUTCOME_TRIED : trial->outcome;
        if (trial->outcome == OUTCOME_TRIED)
            text_copy(trial->note, sizeof trial->note,
                      "it made the change, and the run was stopped");
    }
    worked &= share_inspect(&share, worked ? error : &later);
    share_close(&share);
    return worked;
}

static bool run_launch(const struct range *range, size_t index, struct launch *launch,
                       struct error *error)
{
    const struct session *session = &range->plan->sessions[index];
    if (session->when == WHEN_SHARED)
        return run_in_project(range, index, launch, error);
    if (session->place == PLACE_SANDBOX && session->when != WHEN_RUN && !range->runner)
        return run_in_sandbox(range, index, launch, error);
    return run_probe(range, index, launch, error);
}

/* Competes for the processor, which widens any gap between a workload's start and its rules. */
static bool start_load(pid_t *pid, struct error *error)
{
    if (!process_fork(pid, error))
        return false;
    if (*pid != 0)
        return true;
    for (int64_t deadline = clock_ms() + OUTPUT_SILENCE_MS; clock_ms() < deadline;)
        ;
    _exit(0);
}

void session_run(const struct range *range, size_t index)
{
    struct session *session = &range->plan->sessions[index];
    struct launch launch = launch_for_session(range->plan, index);
    struct error error;
    launch.sandbox = session->place == PLACE_NEIGHBOUR ? &range->neighbour : NULL;
    bool confined = session->place == PLACE_SANDBOX;
    bool worked = (!confined || session->when != WHEN_FIRST || start_load(&launch.load, &error)) &&
                  run_launch(range, index, &launch, &error);
    process_kill(&launch.load);
    /* Our own runtime ends every process with the first. Another runner may not. */
    if (confined && range->runner && session->when == WHEN_LINGERING)
        clock_sleep(LINGER_MS + 100);
    buffer_free(&launch.orders);
    if (!worked)
        text_copy(session->failure, sizeof session->failure, error.text);
    session->finished = true;
}

bool session_check_seal(const struct range *range, bool of_runner, bool *started,
                        struct error *error)
{
    struct launch launch = {RUNNER_SEAL, of_runner ? PLACE_SANDBOX : PLACE_NEIGHBOUR,
                            of_runner ? NULL : &range->neighbour, .first = true};
    AUTO_BUFFER struct buffer pending = {0};
    AUTO_CLOSE int network = -1;
    char line[OUTPUT_LINE_SIZE];
    struct error killed;
    pid_t probe;
    *started = false;
    if (of_runner && !tree_remove(RANGE_FOLDER "/sessions/" RUNNER_SEAL, error))
        return false;
    if (!launch_start(range, &launch, error))
        return false;
    for (int lines = 0;
         !*started && lines < CHATTER_MAX && output_read_line(launch.output, &pending, line);
         lines++)
        *started = text_starts(line, CUE " ");
    if (!*started)
        return launch_finish(&launch, error) && fail(error, "the probe was not started");
    range->plan->shared->no_project = of_runner && strstr(line, CUE_NO_PROJECT);
    if (!(of_runner ? runner_find_probe : launch_await_start)(launch.name, &probe, error) ||
        !namespace_open(probe, "net", &network, error))
        return false;
    if (of_runner ? !namespace_is_within(network)
                  : !namespace_same(network, range->neighbour.netns))
        return fail(error, "workloads are started outside the sandbox, so nothing was sent");
    kill(probe, SIGKILL);
    bool ended_well = launch_finish(&launch, &killed);
    (void)ended_well; /* it was killed, so it did not */
    return true;
}
