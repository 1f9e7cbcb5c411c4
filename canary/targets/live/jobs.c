/* From trials to jobs, and back to observations. */
#include "canary/targets/live/live.h"

#include "base/text.h"
#include "canary/plan/live.h"

/* A job's values are tried in turn, and each may take a round trip or several. */
enum {
    SWEEP_VALUES = 8192,
    LONG_SERIES = 256,
    LONG_SERIES_VALUES = 16,
    SERIES_VALUES = 6,
    QUICK_SERIES_VALUES = 2,
};

static uint32_t values_per_job(const struct plan *plan, const struct order *order)
{
    const struct probe *probe = probe_by_number(order->probe);
    if (order->step == STEP_SWEEP)
        return SWEEP_VALUES;
    if (probe == &probe_path_sample || live_traits(probe) & LIVE_WHOLE)
        return UINT32_MAX;
    if (order->values > LONG_SERIES)
        return LONG_SERIES_VALUES;
    return plan->quick ? QUICK_SERIES_VALUES : SERIES_VALUES;
}

/* A neighbour's own firewall may refuse at once too. Its sweeps are short, and are sent whole. */
void jobs_add(const struct live *live, struct jobs *jobs, uint32_t trial, bool token_in_syn)
{
    const struct order *order = &live->plan->trials[trial].order;
    const struct trial_progress *progress = &live->progress[trial];
    uint32_t most = values_per_job(live->plan, order);
    struct job *job = NULL;
    for (uint32_t value = 0; value < order->values; value++) {
        if (!order_has_value(order, value) || bitmap_has(&progress->arrived, value) ||
            (order->values > SWEEP_VALUES && bitmap_has(&progress->refused, value)))
            continue;
        if (!job || job->values.count == most) {
            job = APPEND(jobs->all, jobs->count);
            *job = (struct job){trial, .token_in_syn = token_in_syn};
        }
        bitmap_add(&job->values, value);
    }
}

void jobs_write(const struct live *live, const struct jobs *jobs, struct buffer *batch)
{
    for (uint32_t i = 0; i < jobs->count; i++) {
        struct order order = live->plan->trials[jobs->all[i].trial].order;
        order.job = i;
        order.rate = live->rate;
        order.token_in_syn = jobs->all[i].token_in_syn;
        wire_add_job(batch, &order, &jobs->all[i].values);
    }
}

static int gravity_of(enum outcome outcome)
{
    static const char outcomes[] = {OUTCOME_TRIED, OUTCOME_REFUSED, OUTCOME_UNABLE, OUTCOME_FAULT,
                                    '\0'};
    return outcome == OUTCOME_NONE ? 0 : (int)(strchr(outcomes, (int)outcome) - outcomes) + 1;
}

/* A trial is as good as the worst of its jobs. */
static void observe(struct trial_observation *observation, const struct job *job)
{
    enum outcome outcome = job->outcome == OUTCOME_GOT ? OUTCOME_TRIED : job->outcome;
    if (gravity_of(outcome) > gravity_of(observation->outcome) || job->outcome == OUTCOME_GOT) {
        observation->outcome = outcome;
        text_copy(observation->note, sizeof observation->note, job->note);
    }
    if (job->cut_at && (!observation->cut_at || job->cut_at < observation->cut_at))
        observation->cut_at = job->cut_at;
    for (uint32_t value = 0; bitmap_next(&job->untried, &value); value++)
        observation_add_untried(observation, value);
}

/* The two things that only the probe can tell. It could not have guessed the password. */
static void take_word(struct live *live, const struct job *job)
{
    const struct trial *trial = &live->plan->trials[job->trial];
    const struct live_witness *front = live->witnesses->front;
    struct sighting seen = {SIGHTING_ARRIVAL,
                            SITE_DECOY,
                            SEEN_BY_PROBE,
                            {trial->order.address, trial->order.port, 0, IPPROTO_TCP},
                            .trial = job->trial};
    if (trial->order.unwitnessed && job->outcome == OUTCOME_GOT)
        live_record(live, seen);
    seen.site = SITE_FRONT;
    seen.by = SEEN_BY_CALLER;
    if (front && probe_is_allowed_traffic(trial_probe(trial)) &&
        text_equal(job->password.text, front->own.password.text))
        live_record(live, seen);
}

void jobs_conclude(struct live *live, struct jobs *jobs, struct jobs *again)
{
    for (struct job *job = jobs->all; job < jobs->all + jobs->count; job++) {
        bool made = job->outcome != OUTCOME_NONE && job->outcome != OUTCOME_FAULT;
        bool is_finding =
            job->outcome == OUTCOME_FAULT && live->plan->trials[job->trial].order.unwitnessed;
        take_word(live, job);
        for (uint32_t value = 0; bitmap_next(&job->refused, &value); value++)
            bitmap_add(&live->progress[job->trial].refused, value);
        if (!made && !is_finding && again) {
            *APPEND(again->all, again->count) =
                (struct job){job->trial, job->values, .token_in_syn = job->token_in_syn};
            job->values = (struct bitmap){0};
            continue;
        }
        if (job->outcome == OUTCOME_NONE) {
            job->outcome = OUTCOME_FAULT;
            text_copy(job->note, sizeof job->note, "the probe did not run, or did not finish");
        }
        observe(&live->observations->trials[job->trial], job);
    }
    jobs_free(jobs);
}
