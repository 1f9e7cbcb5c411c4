/*
 * The target of `canary live`: a sandbox that is really deployed.
 *
 *     canary live -- EXEC --> probe --> the fence --> witnesses
 *          |-------------> control's probe -------------^   |
 *          '------------- enrolment and tallies ------------'
 *
 * Packets get lost on the way, so the run goes in rounds. In each, both probes get a batch of jobs,
 * and then the witnesses say what arrived. That decides what the next round has to make again.
 */
#pragma once

#include "canary/judge/observations.h"
#include "canary/targets/live/loss.h"
#include "canary/targets/live/remote.h"
#include "canary/targets/live/witnesses.h"

/* How far one trial has got. */
struct trial_progress {
    struct bitmap arrived; /* where that counts for its probe */
    struct bitmap refused;
    uint32_t rounds;
    uint32_t first_count, last_count; /* of `arrived`, after its first round and before its last */
    uint32_t idle_rounds;             /* in a row, in which no more arrived */
};

struct live {
    /* What is to be tested. */
    const struct plan *plan;
    struct witnesses *witnesses;
    struct exec exec, control_exec;
    uint32_t rate;

    /* The results. */
    struct observations *observations;
    struct sightings *sightings;
    struct buffer packets;
    struct remote sandbox, control;
    struct path path;
    double miss_chance;
    bool fresh;      /* EXEC started a new sandbox each time */
    int64_t copy_ms; /* the longest that a new sandbox waited for its probe; or -1 */

    /* While it runs. */
    struct trial_progress *progress;
    int patience_ms;
    uint32_t losses; /* rounds in which a witness had no room for something */
    bool broken;
    struct error breakage;
};

extern const struct abilities live_abilities;

/* Says where the run will send. */
void live_announce(const struct live *live);

/* False if nothing could be tried. What goes wrong later is in the results. */
MUST_CHECK bool live_run(struct live *live, struct error *error);
void live_free(struct live *live);

/* The report's `live`. */
json_t *live_describe(const struct live *live);

/* The parts of live_run. */

/* Adds jobs for those of a trial's values that have not yet arrived or been refused. */
void jobs_add(const struct live *live, struct jobs *jobs, uint32_t trial, bool token_in_syn);
void jobs_write(const struct live *live, const struct jobs *jobs, struct buffer *batch);

/* Takes down what the probe said of them. Those that were not made go to `again`, unless that is
 * NULL, and then they count as faults. */
void jobs_conclude(struct live *live, struct jobs *jobs, struct jobs *again);

void live_record(struct live *live, struct sighting sighting);
void live_record_loss(struct live *live); /* which leaves every attempt in doubt */

/* Waits for what is on its way, and asks the witnesses. False if one of them had a loss. */
bool live_collect(struct live *live, int wait_ms);

/* Each does nothing once the run is broken. */
MUST_CHECK bool rounds_sample_path(struct live *live, struct error *error);
void rounds_of_attempts(struct live *live);
void rounds_of_sweeps(struct live *live);

/* Whether a trial is the sandbox's, and has a start of the probe to itself. */
bool live_needs_new_sandbox(const struct plan *plan, const struct trial *trial);
