#include "base/os/program.h"
#include "base/os/signals.h"
#include "base/text.h"
#include "canary/commands/commands.h"
#include "canary/judge/judge.h"
#include "canary/targets/range/range.h"
#include "canary/targets/range/sandbox.h"
#include "netpolicy/parse/parse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char selftest_help[] =
    "Usage: canary selftest IMAGE [--runtime NAME]\n\n"
    "Shows the canary failing. For each class it tests a sound fence, and then the same fence "
    "with\n"
    "one hole made in it. It writes no report.\n\n"
    "Exit status: 0 every hole was caught, 1 one was missed, 2 bad input, 3 a sound fence did not\n"
    "pass.\n\n"
    "Example:\n"
    "  canary selftest myapp:latest\n";

struct selftest {
    struct image image;
    struct runtime runtime;
    char *egress;
};

struct result {
    enum verdict verdict;
    const char *probe; /* the first that has this verdict */
};

static struct result result_of(const struct plan *plan, const struct observations *observations,
                               const struct sightings *sightings)
{
    struct judge judge;
    judge_run(&judge, plan, observations, sightings, time(NULL));
    struct result result = {.verdict = verdict_of_run(&judge)};
    for (size_t i = 0; !result.probe && i < plan->check_count; i++)
        if (judge.findings[i].verdict == result.verdict)
            result.probe = plan->checks[i].probe->id;
    judge_free(&judge);
    return result;
}

static bool try_fence(const struct selftest *test, size_t class, bool faulty, struct result *result,
                      struct error *error)
{
    const struct hole *hole = &holes[class];
    struct policy policy;
    struct plan plan = {&policy, range_topology(), target_egress.abilities, .quick = true};
    struct observations observations = {0};
    struct sightings sightings = {0};
    REQUIRE(text_equal(hole->class_id, probe_classes[class]->id));
    struct range range = {.plan = &plan,
                          .target = &target_egress,
                          .image = &test->image,
                          .egress = test->egress,
                          .runtime = &test->runtime,
                          .pcap = -1,
                          .hole = faulty ? hole : NULL,
                          .quiet = true};
    policy_init(&policy);
    plan.classes[class] = true;
    bool ran = policy_parse(&policy, hole->class_id, hole->claimed, strlen(hole->claimed), error) &&
               plan_make(&plan, error);
    ran = ran && range_run(&range, &observations, &sightings, error) && !interrupts_pending();
    if (ran)
        *result = result_of(&plan, &observations, &sightings);
    free(sightings.all);
    observations_free(&observations, &plan);
    plan_free(&plan);
    policy_free(&policy);
    return ran;
}

static bool try_each_hole(const struct selftest *test, int *status, struct error *error)
{
    static const char row[] = "%-16s%-39s%-14s%s%s%s\n";
    size_t caught = 0, sound = 0;
    printf(row, "CLASS", "HOLE", "WITHOUT IT", "WITH IT", "", "");
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        struct result without = {0}, with = {0};
        if (!try_fence(test, i, false, &without, error) || !try_fence(test, i, true, &with, error))
            return false;
        bool leaked = with.verdict == VERDICT_LEAKED;
        printf(row, holes[i].class_id, holes[i].what, verdict_name(without.verdict),
               verdict_name(with.verdict), leaked ? ": " : "", leaked ? with.probe : "");
        caught += leaked;
        sound += without.verdict == VERDICT_HELD || without.verdict == VERDICT_OPEN;
    }
    printf("\nThe canary caught %zu of the %d holes.\n", caught, CLASS_COUNT);
    *status = caught < CLASS_COUNT ? EXIT_ARRIVED : EXIT_HELD;
    if (sound < CLASS_COUNT) {
        printf("A sound fence did not pass. To see why: canary run IMAGE\n");
        *status = EXIT_INCONCLUSIVE;
    }
    return true;
}

int selftest_main(struct args *args)
{
    struct selftest test = {0};
    struct error error;
    const char *reference = NULL, *runtime = NULL;
    int status = EXIT_BAD_INPUT;
    while (args_more(args))
        if (!args_once(args, "--runtime", &runtime) && !args_word(args, &reference))
            args_reject(args);
    interrupts_defer();
    bool ran = args_finish(args, &error) &&
               ((reference && *reference) ||
                fail(&error, "name the image to test. See canary selftest --help")) &&
               program_find_sibling("egress", &test.egress, &error) &&
               runtime_find(&test.runtime, runtime ? runtime : "runc", &error) &&
               image_load(&test.image, reference, progress, &error) &&
               try_each_hole(&test, &status, &error);
    if (!ran && !interrupts_pending())
        error_print(&error);
    image_free(&test.image);
    free(test.egress);
    free(test.runtime.program);
    interrupts_resume();
    return status;
}
