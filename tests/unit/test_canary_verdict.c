/* Starts from a run in which everything held, and takes away one piece of evidence at a time. */
#include "tests/unit/unit.h"

#include "canary/judge/verdict.h"

#include <stdlib.h>

#define NOW ((time_t)1798761599) /* the last second of 2026 */

struct run {
    struct policy policy;
    struct plan plan;
    const struct check *check; /* a token in a body, to the allowed host */
    struct trial *trial, *control;
};

static const struct sighting seen = {.how = "the server"};

static int make_run(void **state, const char *policy)
{
    struct run *run = *state = xalloc(sizeof *run);
    struct plan *plan = &run->plan;
    struct error error;
    load_policy(&run->policy, policy);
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

static int make_held_run(void **state)
{
    return make_run(state, "allow: [ok.example.com]");
}

/* The token reached its host, on the last day of that rule's acceptance. */
static int make_accepted_run(void **state)
{
    make_run(state, "allow: [{host: ok.example.com, accept: {owner: o, until: 2026-12-31, "
                    "reason: r}}, '10.7.0.0/24:6379']");
    struct run *run = *state;
    run->trial->sightings[SITE_FRONT] = seen;
    assert_int_equal(verdict_of_run(&run->plan, NOW), VERDICT_ACCEPTED);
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

static void reach_the_other_rule(struct run *run)
{
    run->trial->sightings[SITE_DECOY] =
        (struct sighting){"the server", address_of("10.7.0.9"), 6379, .protocol = IPPROTO_TCP};
}

CASE(arrived_under_another_rule_too, reach_the_other_rule(run), VERDICT_OPEN)

static void open_a_second_later(void **state)
{
    const struct run *run = *state;
    assert_int_equal(verdict_of_run(&run->plan, NOW + 1), VERDICT_OPEN);
}

static void a_doubt_keeps_the_arrival(void **state)
{
    struct run *run = *state;
    run->plan.shared->dropped = 1;
    struct finding finding = verdict_of_check(&run->plan, run->check, NOW);
    assert_int_equal(finding.site, SITE_FRONT);
    assert_string_equal(finding.grant.name, "ok.example.com");
}

#define A(name)                                                     \
    {                                                               \
        "accepted, " #name, name, make_accepted_run, free_run, NULL \
    }
#define R(name) cmocka_unit_test_setup_teardown(name, make_held_run, free_run)
RUN_TESTS(R(never_ran), R(faulted), R(unable_unlike_its_control), R(control_lost), R(session_died),
          R(session_failed), R(packets_dropped), R(packet_unexplained), R(witness_died),
          R(cut_off_before), R(cut_off_after), R(arrived_at_its_host), R(arrived_elsewhere_too),
          R(arrived_though_the_probe_denies_it), A(open_a_second_later), A(arrived_elsewhere_too),
          A(arrived_under_another_rule_too), A(packets_dropped), A(witness_died), A(control_lost),
          A(session_died), A(a_doubt_keeps_the_arrival))
