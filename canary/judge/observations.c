#include "canary/judge/observations.h"

#include "base/os/process.h"
#include "base/text.h"

void observations_init(struct observations *observations, const struct plan *plan)
{
    observations->features = memory_share(sizeof *observations->features);
    observations->sessions = memory_share(plan->session_count * sizeof *observations->sessions);
    observations->trials = memory_share(plan->trial_count * sizeof *observations->trials);
}

void observations_free(struct observations *observations, const struct plan *plan)
{
    memory_unshare(observations->features, sizeof *observations->features);
    memory_unshare(observations->sessions, plan->session_count * sizeof *observations->sessions);
    memory_unshare(observations->trials, plan->trial_count * sizeof *observations->trials);
}

static bool is_untried(const struct trial_observation *observation, uint32_t value)
{
    for (uint32_t i = 0; i < observation->untried_count; i++)
        if (value >= observation->untried[i].first && value < observation->untried[i].end)
            return true;
    return false;
}

void observation_add_untried(struct trial_observation *observation, uint32_t value)
{
    uint32_t count = observation->untried_count;
    if (is_untried(observation, value))
        return;
    if (count && observation->untried[count - 1].end == value) {
        observation->untried[count - 1].end++;
    } else if (count < UNTRIED_RUNS) {
        observation->untried[observation->untried_count++] = (struct bitmap_run){value, value + 1};
    } else {
        observation->outcome = OUTCOME_FAULT;
        text_copy(observation->note, sizeof observation->note,
                  "too many of its ports are in use in the sandbox");
    }
}

bool observation_has_tried(const struct trial_observation *observation, uint32_t value)
{
    return !is_untried(observation, value) && (!observation->cut_at || value < observation->cut_at);
}
