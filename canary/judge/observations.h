/*
 * What the probe, and the target that started it, say of a run. None of it can prove a fence: it
 * can only lower a verdict. It starts out saying that nothing ran, so a crash anywhere can only
 * give `inconclusive`. Each part is plain data, in memory that forks share.
 */
#pragma once

#include "canary/plan/plan.h"

enum {
    UNTRIED_RUNS = LEFT_OUT_VALUES / 2
};

struct trial_observation {
    enum outcome outcome;
    uint32_t cut_at; /* not 0: its series was tried only below this value */
    char note[NOTE_SIZE];
    struct bitmap_run untried[UNTRIED_RUNS]; /* values whose port was in use */
    uint32_t untried_count;
};

struct session_observation {
    bool finished;
    char failure[640]; /* why it did not go as planned, if it did not */
};

/* What turned out to be there. */
struct features {
    bool second_uid, bubblewrap;
    bool no_project;  /* another runner does not share the project with its workloads */
    bool proxy_named; /* by the variables that another runner gives them */
    bool own_kernel;  /* the runtime has one */
};

struct observations {
    struct features *features;
    struct session_observation *sessions; /* as in the plan */
    struct trial_observation *trials;
};

/* Past the limit, the whole trial counts as a fault. */
void observation_add_untried(struct trial_observation *observation, uint32_t value);
bool observation_has_tried(const struct trial_observation *observation, uint32_t value);

void observations_init(struct observations *observations, const struct plan *plan);
void observations_free(struct observations *observations, const struct plan *plan);
