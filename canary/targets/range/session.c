#include "canary/targets/range/session.h"

#include "base/namespace.h"
#include "base/process.h"
#include "base/text.h"
#include "canary/targets/range/knock.h"
#include "canary/targets/range/launch.h"
#include "canary/targets/range/output.h"
#include "canary/targets/range/sandbox.h"
#include "canary/targets/range/share.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    CHATTER_MAX = 10000
};

static bool act_on_cue(const struct range *range, size_t index, const struct launch *launch,
                       const char *detail, const struct buffer *pending, struct error *error)
{
    enum event event = range->plan->sessions[index].event;
    const struct sandbox *sandbox = launch->sandbox;
    if (launch->share)
        return share_on_cue(launch->share, error);
    if (event == EVENT_REBIND)
        range->shared->rebinding = NULL;
    /* If the probe has spoken again, it had stopped listening, perhaps before the knock. */
    if (event == EVENT_KNOCK)
        return knock(range, index, detail, error) &&
               ((!pending->length && !fd_wait(launch->output, 0)) ||
                fail(error, "the probe stopped listening too soon. Have the runner pass standard "
                            "input and output"));
    if (event == EVENT_KILL && sandbox)
        return sandbox_kill_enforcer(sandbox, error);
    if ((event == EVENT_RELOAD || event == EVENT_HAND_OVER) && launch->place == PLACE_SANDBOX)
        return sandbox_change(range, sandbox, event == EVENT_RELOAD ? "reload" : "bind", error);
    return event != EVENT_TEAR_DOWN || !sandbox || sandbox_down(range, sandbox, error);
}

static void take_line(const struct range *range, size_t index, const char *line)
{
    const struct trial *worked = output_note(range->plan, range->observations, index, line);
    if (worked)
        range_record(range, worked, (struct sighting){.site = SITE_HOST, .by = SEEN_BY_PROBE});
}

bool session_run_probe(const struct range *range, size_t index, struct launch *launch,
                       struct error *error)
{
    const struct session *session = &range->plan->sessions[index];
    AUTO_BUFFER struct buffer pending = {0};
    char line[OUTPUT_LINE_SIZE];
    size_t most = launch->orders.length / sizeof(struct order) + CHATTER_MAX;
    if (session->event == EVENT_REBIND)
        range->shared->rebinding = probe_by_number(session->probe);
    bool started = launch_start(range, launch, error), acted = true;
    for (size_t lines = 0;
         started && lines < most && output_read_line(launch->output, &pending, line); lines++) {
        if (!text_starts(line, CUE " ")) {
            take_line(range, index, line);
        } else if (launch->input >= 0) {
            acted = act_on_cue(range, index, launch, line + strlen(CUE), &pending, error);
            fd_close(&launch->input);
        }
    }
    process_kill(&launch->load);
    if (session->event == EVENT_REBIND)
        range->shared->rebinding = NULL;
    bool cued = launch->input < 0 || session->event <= EVENT_EXIT;
    return started && launch_finish(launch, error) && acted &&
           (cued || fail(error, "the probe never gave its cue"));
}

static bool run_probe(const struct range *range, size_t index, struct launch *launch,
                      struct error *error)
{
    return launch->place == PLACE_SANDBOX ? range->target->run(range, index, launch, error)
                                          : session_run_probe(range, index, launch, error);
}

static bool run_in_project(const struct range *range, size_t index, struct launch *launch,
                           struct error *error)
{
    if (range->observations->means->no_project)
        return true;
    AUTO_FREE char *folder = share_folder(launch->name);
    struct trial_observation *trial =
        &range->observations->trials[range->plan->sessions[index].first_trial];
    struct share share = {range, folder, session_trial(range->plan, index), .listener = -1,
                          .changes = -1};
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
    const struct session *session = &range->plan->sessions[index];
    struct session_observation *observation = &range->observations->sessions[index];
    struct launch launch = launch_for_session(range, index);
    struct error error;
    launch.sandbox = session->place == PLACE_NEIGHBOUR ? &range->neighbour : NULL;
    bool confined = session->place == PLACE_SANDBOX;
    bool worked =
        (!confined || session->event != EVENT_START || start_load(&launch.load, &error)) &&
        (session->setting == SETTING_PROJECT ? run_in_project : run_probe)(range, index, &launch,
                                                                           &error);
    process_kill(&launch.load);
    buffer_free(&launch.orders);
    if (!worked)
        text_copy(observation->failure, sizeof observation->failure, error.text);
    observation->finished = true;
}

bool session_hold(const struct range *range, struct launch *launch, char *cue, struct error *error)
{
    AUTO_BUFFER struct buffer pending = {0};
    if (!launch_start(range, launch, error))
        return false;
    for (int lines = 0; lines < CHATTER_MAX && output_read_line(launch->output, &pending, cue);
         lines++)
        if (text_starts(cue, CUE " "))
            return true;
    return launch_finish(launch, error) && fail(error, "the probe was not started");
}

void session_release(struct launch *launch, pid_t probe)
{
    struct error killed;
    kill(probe, SIGKILL);
    bool ended_well = launch_finish(launch, &killed);
    (void)ended_well; /* it was killed, so it did not */
}

bool session_check_seal(const struct range *range, bool *started, struct error *error)
{
    struct launch launch = {SESSION_SEAL, PLACE_NEIGHBOUR, &range->neighbour, .first = true};
    AUTO_CLOSE int network = -1;
    char cue[OUTPUT_LINE_SIZE];
    pid_t probe;
    *started = session_hold(range, &launch, cue, error);
    if (!*started || !launch_await_start(launch.name, &probe, error) ||
        !namespace_open(probe, "net", &network, error))
        return false;
    if (!namespace_same(network, range->neighbour.netns))
        return fail(error, SESSION_OUTSIDE);
    session_release(&launch, probe);
    return true;
}
