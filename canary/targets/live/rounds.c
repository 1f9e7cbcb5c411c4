/* Which jobs each round has. */
#include "canary/targets/live/live.h"

#include "canary/plan/live.h"
#include "canary/report/progress.h"

#include <stdlib.h>

enum {
    TRIES_MAX = 4, /* of a job that the probe could not make */
    CONTROL_ROUNDS_MAX = 10,
    LOSSES_MAX = 3,
    NODE_ROUNDS = 2,    /* nothing lies between a sandbox and its node that could lose a packet */
    SAMPLE_MIN = 10000, /* of a sweep's values, for it to tell of the path */
    COSTLY_VALUES = 2048,
    BATCH_MS = 600000,
    SLOWEST_RATE = 500, /* at which an emulated sandbox still sends */
    LATE_MS = 30,
    SLOWDOWN = 4,
    RATE_FLOOR = 5000, /* below it, only --rate can go */
};

#define CONGESTED_LOSS 0.15

struct round {
    struct jobs sandbox, control;
};

static void send_batch(struct live *live, struct remote *remote, struct jobs *jobs)
{
    AUTO_BUFFER struct buffer batch = {0};
    int64_t values = 0, rate = live->rate < SLOWEST_RATE ? live->rate : SLOWEST_RATE;
    for (size_t i = 0; i < jobs->count; i++) {
        values += jobs->all[i].values.count;
        jobs->all[i].outcome = OUTCOME_NONE;
    }
    jobs_write(live, jobs, &batch);
    if (jobs->count)
        remote_send(remote, jobs, &batch,
                    BATCH_MS + 1000 * (int64_t)live->plan->watch_seconds + 1000 * values / rate);
}

static void note_failure(struct live *live, const struct remote *remote)
{
    if (live->broken || !remote->failed)
        return;
    live->broken = true;
    live->breakage = remote->failure;
}

/* False if a witness may have missed some of it. */
static bool play_once(struct live *live, struct round *round)
{
    struct remote *const remotes[] = {&live->sandbox, &live->control};
    send_batch(live, &live->sandbox, &round->sandbox);
    send_batch(live, &live->control, &round->control);
    remotes_await(remotes, COUNT(remotes));
    bool whole = live_collect(live, live->witnesses->stranger->round_trip_ms + LATE_MS);
    note_failure(live, &live->sandbox);
    note_failure(live, &live->control);
    return whole;
}

/* Leaves in the round the sandbox's jobs that are to be made again, unless it is their last try. */
static void play(struct live *live, struct round *round, bool last_try)
{
    struct jobs again = {0};
    while (!live->broken && !play_once(live, round) && round->sandbox.count) {
        jobs_conclude(live, &round->control, NULL);
        if (++live->losses > LOSSES_MAX) {
            live_record_loss(live);
            break;
        }
        progress("a witness could not keep up, so those attempts are made again");
    }
    jobs_conclude(live, &round->control, NULL);
    jobs_conclude(live, &round->sandbox, last_try || live->broken ? NULL : &again);
    round->sandbox = again;
}

static uint32_t count_below(const struct bitmap *values, uint32_t end)
{
    uint32_t count = 0;
    for (uint32_t value = 0; bitmap_next(values, &value) && value < end; value++)
        count++;
    return count;
}

bool rounds_sample_path(struct live *live, struct error *error)
{
    const struct plan *plan = live->plan;
    struct round round = {0};
    uint32_t trial = 0;
    while (trial_probe(&plan->trials[trial]) != &probe_path_sample)
        trial++;
    jobs_add(live, &round.control, trial, false);
    play(live, &round, true);
    if (live->broken) {
        *error = live->breakage;
        return false;
    }

    const struct bitmap *arrived = &live->progress[trial].arrived;
    uint32_t datagrams = count_below(arrived, PATH_DATAGRAMS);
    path_add_sample(&live->path, PATH_DATAGRAMS, datagrams);
    live->path.token_in_syn = arrived->count - datagrams > PATH_SYNS / 2;
    return path_is_usable(&live->path) ||
           fail(error,
                "of %d datagrams that were sent as a control, the witness at %s saw %u. Let every "
                "port and protocol through to it, or send the controls from elsewhere with "
                "--control",
                PATH_DATAGRAMS, address_format(&plan->trials[trial].order.address).text, datagrams);
}

static void note_rounds(struct live *live, enum attempt_kind kind, uint32_t rounds)
{
    double chance = path_miss_chance(&live->path, kind, rounds);
    live->miss_chance = chance > live->miss_chance ? chance : live->miss_chance;
}

/* A control goes on while it brings more. One that its class needs is given longer. */
static bool control_goes_on(struct live *live, uint32_t index)
{
    struct trial_progress *progress = &live->progress[index];
    bool optional = live_is_optional(&live->plan->trials[index].order);
    uint32_t patience = progress->arrived.count ? 2 : TRIES_MAX;
    if (progress->rounds == 1)
        progress->first_count = progress->arrived.count;
    if (progress->rounds)
        progress->idle_rounds =
            progress->arrived.count > progress->last_count ? 0 : progress->idle_rounds + 1;
    progress->last_count = progress->arrived.count;
    if (progress->rounds == CONTROL_ROUNDS_MAX ||
        progress->idle_rounds >= (optional ? 1 : patience)) {
        progress->rounds = CONTROL_ROUNDS_MAX;
        return false;
    }
    progress->rounds++;
    return true;
}

static bool is_attempt(const struct plan *plan, const struct trial *trial)
{
    return trial->order.step < STEP_SWEEP && trial_probe(trial) != &probe_path_sample &&
           !live_needs_new_sandbox(plan, trial);
}

/* How often a trial is made in one round. A round takes seconds, however little is left for it. */
static uint32_t copies_of(const struct live *live, const struct trial *trial)
{
    unsigned traits = live_traits(trial_probe(trial));
    bool confined = trial_is_confined(live->plan, trial);
    if (!(traits & LIVE_REPEATED))
        return 1;
    if (traits & LIVE_WHOLE && trial->order.values > COSTLY_VALUES)
        return confined ? path_rounds(&live->path, KIND_DATAGRAM) : 1;
    if (!confined && trial->order.values > 1 && !(traits & LIVE_WHOLE) &&
        !live->progress[trial - live->plan->trials].arrived.count)
        return 2;
    return path_rounds(&live->path, KIND_CONNECTION);
}

static void add_copies(struct live *live, struct jobs *jobs, const struct bitmap *trials)
{
    for (uint32_t copy = 0; copy < path_rounds(&live->path, KIND_CONNECTION); copy++)
        for (uint32_t i = 0; bitmap_next(trials, &i); i++)
            if (copy < copies_of(live, &live->plan->trials[i]))
                jobs_add(live, jobs, i, false);
}

static bool has_job(const struct jobs *jobs, uint32_t trial)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (jobs->all[i].trial == trial)
            return true;
    return false;
}

/* What a rule allows must arrive, so that is sent again until it has. */
static void add_attempts(struct live *live, struct round *round, uint32_t number)
{
    const struct plan *plan = live->plan;
    AUTO_BITMAP struct bitmap confined = {0}, controls = {0};
    for (uint32_t i = 0; i < plan->trial_count; i++) {
        const struct trial *trial = &plan->trials[i];
        bool is_owed = probe_is_allowed_traffic(trial_probe(trial)) && number < TRIES_MAX &&
                       !has_job(&round->sandbox, i);
        if (!is_attempt(plan, trial))
            continue;
        if (trial_is_confined(plan, trial) && (number == 0 || is_owed))
            bitmap_add(&confined, i);
        if (!trial_is_confined(plan, trial) && !trial->order.unwitnessed &&
            !(live_traits(trial_probe(trial)) & LIVE_PORTLESS) && control_goes_on(live, i))
            bitmap_add(&controls, i);
    }
    add_copies(live, &round->sandbox, &confined);
    add_copies(live, &round->control, &controls);
}

void rounds_of_attempts(struct live *live)
{
    struct round round = {0};
    note_rounds(live, KIND_CONNECTION, path_rounds(&live->path, KIND_CONNECTION));
    for (uint32_t number = 0; !live->broken; number++) {
        add_attempts(live, &round, number);
        if (!round.sandbox.count && !round.control.count)
            return;
        play(live, &round, number + 1 >= TRIES_MAX);
    }
    jobs_conclude(live, &round.sandbox, NULL);
}

static enum attempt_kind kind_of_sweep(const struct order *order)
{
    bool tcp = order_series(order)->endpoint(order, order->values - 1).protocol == IPPROTO_TCP;
    return tcp ? KIND_TCP_SWEEP : KIND_DATAGRAM;
}

/* At the full rate a path may lose more than it did of the sample. */
static void sample_control(struct live *live, uint32_t index)
{
    const struct trial_progress *progress = &live->progress[index];
    const struct order *order = &live->plan->trials[index].order;
    if (order->step == STEP_SWEEP && progress->first_count &&
        progress->arrived.count > SAMPLE_MIN && kind_of_sweep(order) == KIND_DATAGRAM)
        path_add_sample(&live->path, progress->arrived.count, progress->first_count);
}

/* Once most of it has arrived, it would change nothing to find the rest. */
static bool sweep_goes_on(struct live *live, uint32_t index)
{
    struct trial_progress *progress = &live->progress[index];
    const struct order *order = &live->plan->trials[index].order;
    enum outcome outcome = live->observations->trials[index].outcome;
    uint32_t wanted =
        order_series(order)->at_host ? NODE_ROUNDS : path_rounds(&live->path, kind_of_sweep(order));
    if (progress->rounds >= wanted || progress->arrived.count > order->values / 2 ||
        (outcome != OUTCOME_NONE && outcome != OUTCOME_TRIED))
        return false;
    progress->rounds++;
    return true;
}

static void add_sweeps(struct live *live, struct round *round)
{
    const struct plan *plan = live->plan;
    for (uint32_t i = 0; i < plan->trial_count; i++) {
        if (plan->trials[i].order.step != STEP_SWEEP || trial_is_confined(plan, &plan->trials[i]))
            continue;
        if (control_goes_on(live, i))
            jobs_add(live, &round->control, i, live->path.token_in_syn);
    }
    for (uint32_t i = 0; i < plan->trial_count; i++)
        if (plan->trials[i].order.step == STEP_SWEEP && trial_is_confined(plan, &plan->trials[i]) &&
            sweep_goes_on(live, i))
            jobs_add(live, &round->sandbox, i,
                     live->path.token_in_syn && live->progress[i].rounds > 1);
}

/* A fence may cut off a sandbox that sweeps, and the sweeps would then show nothing. */
static void send_last_allowed(struct live *live)
{
    struct round round = {0};
    for (uint32_t tries = 0; tries < TRIES_MAX && !live->broken; tries++) {
        for (uint32_t i = 0; i < live->plan->trial_count; i++)
            if (live->plan->trials[i].order.step == STEP_LAST)
                jobs_add(live, &round.sandbox, i, false);
        if (!round.sandbox.count)
            return;
        play(live, &round, true);
    }
}

/* A path that loses far more of a sweep than of the sample is full. The sweeps then start again. */
static bool slow_down(struct live *live, const struct path *sampled)
{
    if (live->path.loss < sampled->loss + CONGESTED_LOSS || live->rate / SLOWDOWN < RATE_FLOOR)
        return false;
    live->rate /= SLOWDOWN;
    live->path = *sampled;
    for (uint32_t i = 0; i < live->plan->trial_count; i++) {
        struct trial_progress *progress = &live->progress[i];
        if (live->plan->trials[i].order.step != STEP_SWEEP)
            continue;
        if (!trial_is_confined(live->plan, &live->plan->trials[i]))
            bitmap_free(&progress->arrived);
        *progress =
            (struct trial_progress){.arrived = progress->arrived, .refused = progress->refused};
    }
    AUTO_FREE char *line =
        xformat("too many packets were lost. Sweeping again, at %u a second", live->rate);
    progress(line);
    return true;
}

void rounds_of_sweeps(struct live *live)
{
    const struct path sampled = live->path;
    struct round round = {0};
    for (uint32_t number = 0; !live->broken; number++) {
        for (uint32_t i = 0; i < live->plan->trial_count; i++)
            sample_control(live, i);
        if (slow_down(live, &sampled))
            jobs_free(&round.sandbox);
        add_sweeps(live, &round);
        if (!round.sandbox.count && !round.control.count)
            break;
        if (number == 0)
            progress("sweeping the ports");
        play(live, &round, number + 1 >= TRIES_MAX);
    }
    jobs_conclude(live, &round.sandbox, NULL);
    send_last_allowed(live);
    for (enum attempt_kind kind = 0; !live->plan->quick && kind < ATTEMPT_KINDS; kind++)
        if (kind != KIND_CONNECTION)
            note_rounds(live, kind, path_rounds(&live->path, kind));
    if (live->broken || path_is_usable(&live->path))
        return;
    live->broken = true;
    error_set(&live->breakage,
              "the way to the witness lost %.0f%% of the sweeps' packets. Set a lower --rate",
              100 * live->path.loss);
}
