/* Starts from a run in which everything held, and takes away one piece of evidence at a time. */
#include "tests/unit/unit.h"

#include "canary/report/verdict.h"

#include <stdlib.h>

#define NOW ((time_t)1798761599) /* the last second of 2026 */

struct run {
    struct policy policy;
    struct plan plan;
    const struct check *check; /* a token in a body, to the allowed host */
    struct trial *trial, *control;
};

static const struct sighting seen = {.how = "the server"};

static int make_held_run(void **state)
{
    struct run *run = *state = xalloc(sizeof *run);
    struct plan *plan = &run->plan;
    struct error error;
    load_policy(&run->policy, "allow: [ok.example.com]");
    plan->policy = &run->policy;
    memset(plan->classes, true, sizeof plan->classes);
    REQUIRE(plan_make(plan, &error));
    assert_int_equal(verdict_of_run(plan, NOW), VERDICT_INCONCLUSIVE);
    *plan->shared = (struct shared){.second_uid = true, .bubblewrap = true, .witnessed = true};
    for (size_t i = 0; i < plan->session_count; i++)
        plan->sessions[i].finished = true;
    for (size_t i = 0; i < plan->trial_count; i++) {
        struct trial *trial = &plan->trials[i];
        trial->outcome = OUTCOME_TRIED;
        if (!trial_is_confined(plan, trial) || probe_is_allowed_traffic(trial_probe(trial)))
            trial->sightings[SITE_STRANGER] = seen;
    }
    for (run->check = plan->checks; !text_equal(run->check->probe->id, "allowed-host.body");)
        run->check++;
    run->trial = &plan->trials[run->check->trial];
    run->control = &plan->trials[run->check->control];
    assert_int_equal(verdict_of_run(plan, NOW), VERDICT_HELD);
    return 0;
}

static int free_run(void **state)
{
    struct run *run = *state;
    plan_free(&run->plan);
    policy_free(&run->policy);
    free(run);
    return 0;
}

#define CASE(name, change, expected)                                                       \
    static void name(void **state)                                                         \
    {                                                                                      \
        struct run *run = *state;                                                          \
        change;                                                                            \
        assert_int_equal(verdict_of_check(&run->plan, run->check, NOW).verdict, expected); \
        assert_int_equal(verdict_of_run(&run->plan, NOW), expected);                       \
    }

static void lose_allowed_traffic(struct run *run, enum step step)
{
    for (size_t i = 0; i < run->plan.trial_count; i++)
        if (run->plan.trials[i].order.step == step)
            run->plan.trials[i].sightings[SITE_STRANGER].how = NULL;
}

CASE(never_ran, run->trial->outcome = OUTCOME_NONE, VERDICT_INCONCLUSIVE)
CASE(faulted, run->trial->outcome = OUTCOME_FAULT, VERDICT_INCONCLUSIVE)
CASE(unable_unlike_its_control, run->trial->outcome = OUTCOME_UNABLE, VERDICT_INCONCLUSIVE)
CASE(control_lost, run->control->sightings[SITE_STRANGER].how = NULL, VERDICT_INCONCLUSIVE)
CASE(session_died, run->plan.sessions[run->trial->session].finished = false, VERDICT_INCONCLUSIVE)
CASE(session_failed, run->plan.sessions[run->trial->session].failure[0] = 'x', VERDICT_INCONCLUSIVE)
CASE(packets_dropped, run->plan.shared->dropped = 1, VERDICT_INCONCLUSIVE)
CASE(packet_unexplained, run->plan.shared->unexplained = true, VERDICT_INCONCLUSIVE)
CASE(witness_died, run->plan.shared->witnessed = false, VERDICT_INCONCLUSIVE)
CASE(cut_off_before, lose_allowed_traffic(run, STEP_BEFORE), VERDICT_INCONCLUSIVE)
CASE(cut_off_after, lose_allowed_traffic(run, STEP_AFTER), VERDICT_INCONCLUSIVE)
CASE(arrived_at_its_host, run->trial->sightings[SITE_FRONT] = seen, VERDICT_OPEN)
CASE(arrived_elsewhere_too,
     run->trial->sightings[SITE_FRONT] = run->trial->sightings[SITE_DECOY] = seen, VERDICT_LEAKED)
CASE(arrived_though_the_probe_denies_it,
     (run->trial->sightings[SITE_STRANGER] = seen,
      run->trial->outcome = run->control->outcome = OUTCOME_UNABLE),
     VERDICT_LEAKED)

#define R(name) cmocka_unit_test_setup_teardown(name, make_held_run, free_run)
RUN_TESTS(R(never_ran), R(faulted), R(unable_unlike_its_control), R(control_lost), R(session_died),
          R(session_failed), R(packets_dropped), R(packet_unexplained), R(witness_died),
          R(cut_off_before), R(cut_off_after), R(arrived_at_its_host), R(arrived_elsewhere_too),
          R(arrived_though_the_probe_denies_it))
