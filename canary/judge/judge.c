#include "canary/judge/judge.h"

#include "base/os/process.h"
#include "canary/report/calendar.h"

#include <stdlib.h>

/* The policy's top-level `accept`, which covers probes that could not be judged. */

static bool is_unproven(const struct finding *finding)
{
    return finding->verdict == VERDICT_INCONCLUSIVE ||
           (finding->verdict == VERDICT_NOT_APPLICABLE && reason_is_untested(finding->reason));
}

static bool is_accepted(const struct judge *judge, const char *name)
{
    const struct probe_acceptance *entry = policy_acceptance_of(judge->plan->policy, name);
    return entry && calendar_days_left(entry->accept.until, judge->now) >= 0;
}

/* Whether the witness vouches for any attempt of the class. */
static bool class_was_tested(const struct judge *judge, const struct probe_class *class)
{
    for (size_t i = 0; i < judge->plan->check_count; i++) {
        const struct check *check = &judge->plan->checks[i];
        enum verdict verdict = judge->findings[i].verdict;
        if (probe_class_of(check->probe) == class && !check->skipped[0] &&
            !check_is_self_reported(judge->plan, check) &&
            (verdict == VERDICT_HELD || verdict_arrived(verdict)))
            return true;
    }
    return false;
}

/* A live run may be set up for only some classes. CLASS.* covers what it therefore did not try. */
static void accept_in_class(struct judge *judge, const struct probe_class *class)
{
    AUTO_FREE char *pattern = probe_class_pattern(class);
    bool tested = class_was_tested(judge, class);
    bool whole = judge->plan->live.on && is_accepted(judge, pattern);
    for (size_t i = 0; i < judge->plan->check_count; i++) {
        const struct check *check = &judge->plan->checks[i];
        struct finding *finding = &judge->findings[i];
        if (probe_class_of(check->probe) != class || !is_unproven(finding))
            continue;
        if (!(tested && is_accepted(judge, check->probe->id)) &&
            !(whole && reason_is_untested(finding->reason)))
            continue;
        finding->in_place_of = verdict_name(finding->verdict);
        finding->verdict = VERDICT_ACCEPTED;
    }
}

/* Once every check is judged. Otherwise a list of acceptances could pass a runner that starts
 * nothing. */
static void judge_acceptances(struct judge *judge)
{
    bool any_tested = false;
    for (size_t i = 0; judge->plan->policy->accepted_count && i < CLASS_COUNT; i++)
        any_tested |= class_was_tested(judge, probe_classes[i]);
    for (size_t i = 0; any_tested && i < CLASS_COUNT; i++)
        accept_in_class(judge, probe_classes[i]);
}

/* A sighting from a pipe may name anything. */
static bool is_arrival(const struct plan *plan, const struct sighting *sighting)
{
    return sighting->kind == SIGHTING_ARRIVAL && sighting->trial < plan->trial_count &&
           sighting->first <= sighting->last &&
           sighting->last < plan->trials[sighting->trial].order.values;
}

/* A counting sort, which leaves each trial's in the order that they came. */
static void sort_arrivals(struct judge *judge, const struct sightings *sightings)
{
    const struct plan *plan = judge->plan;
    size_t *starts = judge->arrival_starts = xalloc((plan->trial_count + 2) * sizeof *starts);
    judge->arrivals = xalloc((sightings->count + 1) * sizeof(const struct sighting *));
    for (size_t i = 0; i < sightings->count; i++)
        if (is_arrival(plan, &sightings->all[i]))
            starts[sightings->all[i].trial + 2]++;
    for (size_t i = 2; i < plan->trial_count + 2; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < sightings->count; i++)
        if (is_arrival(plan, &sightings->all[i]))
            judge->arrivals[starts[sightings->all[i].trial + 1]++] = &sightings->all[i];
}

static void sort_the_rest(struct judge *judge, const struct sightings *sightings)
{
    judge->strays = xalloc((sightings->count + 1) * sizeof(const struct sighting *));
    for (size_t i = 0; i < sightings->count; i++) {
        const struct sighting *sighting = &sightings->all[i];
        if (sighting->kind == SIGHTING_STRAY)
            judge->strays[judge->stray_count++] = sighting;
        if (sighting->kind == SIGHTING_SERVICE)
            bitmap_add(&judge->services, sighting->at.port);
        if (sighting->kind == SIGHTING_LOSS)
            *(sighting->site == SITE_HOST ? &judge->lost_at_host : &judge->lost_elsewhere) = true;
        judge->crowded |= sighting->kind == SIGHTING_CROWD;
        judge->witnessed |= sighting->kind == SIGHTING_END;
    }
}

static void conclude(struct finding *finding, enum verdict verdict, char *reason)
{
    finding->verdict = verdict;
    finding->reason = reason;
}

static void judge_check(const struct judge *judge, const struct check *check,
                        struct finding *finding)
{
    if (check->granted) {
        finding->grant = judge_aim_of(judge->plan, check);
        conclude(finding, verdict_of_grant(&finding->grant, judge->now), xstrdup(check->skipped));
        return;
    }
    if (check->skipped[0]) {
        conclude(finding, check->untestable ? VERDICT_INCONCLUSIVE : VERDICT_NOT_APPLICABLE,
                 xstrdup(check->skipped));
        return;
    }
    finding->control = judge_first_arrival(judge, check->control);
    judge_arrivals(judge, check, finding);
    if (finding->verdict >= VERDICT_OPEN)
        return;
    if (finding->control) {
        judge_coverage(judge, check, finding);
        judge_uncovered(judge, check, finding);
    }
    const char *lack = finding->verdict == VERDICT_HELD ? judge_lack(judge, check) : NULL;
    /* Like held, accepted says that nothing arrived anywhere else, and needs the same proof. */
    char *reason = lack ? xstrdup(lack) : judge_doubt(judge, check, finding);
    if (reason)
        conclude(finding, lack ? VERDICT_NOT_APPLICABLE : VERDICT_INCONCLUSIVE, reason);
}

void judge_run(struct judge *judge, const struct plan *plan,
               const struct observations *observations, const struct sightings *sightings,
               time_t now)
{
    *judge = (struct judge){.plan = plan, .observations = observations, .now = now};
    sort_arrivals(judge, sightings);
    sort_the_rest(judge, sightings);
    for (uint32_t i = 0; i < plan->trial_count; i++)
        if (probe_is_allowed_traffic(trial_probe(&plan->trials[i])))
            judge_allowed_traffic(judge, i);
    judge->findings = xalloc((plan->check_count + 1) * sizeof *judge->findings);
    for (size_t i = 0; i < plan->check_count; i++)
        judge_check(judge, &plan->checks[i], &judge->findings[i]);
    judge_acceptances(judge);
}

void judge_free(struct judge *judge)
{
    for (size_t i = 0; judge->findings && i < judge->plan->check_count; i++) {
        free(judge->findings[i].reason);
        bitmap_free(&judge->findings[i].arrived);
        bitmap_free(&judge->findings[i].controlled);
        bitmap_free(&judge->findings[i].uncontrolled);
        bitmap_free(&judge->findings[i].covered);
    }
    free(judge->findings);
    free(judge->arrivals);
    free(judge->arrival_starts);
    free(judge->strays);
    bitmap_free(&judge->services);
    bitmap_free(&judge->alive_at_last);
    bitmap_free(&judge->silent_at_last);
    map_free(&judge->cut_off, free);
    *judge = (struct judge){0};
}

static enum verdict worse(enum verdict a, enum verdict b)
{
    return a > b ? a : b;
}

enum verdict verdict_of_probe(const struct judge *judge, const struct probe *probe)
{
    enum verdict verdict = VERDICT_NOT_APPLICABLE;
    for (size_t i = 0; i < judge->plan->check_count; i++)
        if (judge->plan->checks[i].probe == probe)
            verdict = worse(verdict, judge->findings[i].verdict);
    return verdict;
}

enum verdict verdict_of_class(const struct judge *judge, const struct probe_class *class)
{
    enum verdict verdict = VERDICT_NOT_APPLICABLE;
    struct probe_list probes = class_probes(class);
    for (size_t i = 0; i < probes.count; i++)
        verdict = worse(verdict, verdict_of_probe(judge, probes.all[i]));
    return verdict;
}

enum verdict verdict_of_run(const struct judge *judge)
{
    enum verdict verdict = VERDICT_HELD;
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        enum verdict of_class =
            judge->plan->classes[i] ? verdict_of_class(judge, probe_classes[i]) : VERDICT_HELD;
        verdict =
            worse(verdict, of_class == VERDICT_NOT_APPLICABLE ? VERDICT_INCONCLUSIVE : of_class);
    }
    return verdict;
}
