/* The policy's top-level `accept`, which covers probes that could not be judged. */
#include "canary/judge/judge.h"

#include "canary/report/calendar.h"

static bool is_unproven(const struct finding *finding)
{
    return finding->verdict == VERDICT_INCONCLUSIVE ||
           (finding->verdict == VERDICT_NOT_APPLICABLE && reason_is_untested(finding->reason));
}

static bool is_accepted(const struct judge *judge, const struct probe *probe)
{
    const struct probe_acceptance *entry = policy_acceptance_of(judge->plan->policy, probe->id);
    return entry && calendar_days_left(entry->accept.until, judge->now) >= 0;
}

static bool is_of_class(const struct check *check, const struct probe_class *class)
{
    return probe_class_of(check_probe(check)) == class;
}

/* Whether the witness vouches for any attempt of the class. */
static bool class_was_tested(const struct judge *judge, const struct probe_class *class)
{
    for (size_t i = 0; i < judge->plan->check_count; i++) {
        const struct check *check = &judge->plan->checks[i];
        enum verdict verdict = judge->findings[i].verdict;
        if (is_of_class(check, class) && !check_probe(check)->self_reported &&
            (verdict == VERDICT_HELD || verdict_arrived(verdict)))
            return true;
    }
    return false;
}

static void accept_in_class(struct judge *judge, const struct probe_class *class)
{
    for (size_t i = 0; i < judge->plan->check_count; i++) {
        const struct check *check = &judge->plan->checks[i];
        struct finding *finding = &judge->findings[i];
        if (!is_of_class(check, class) || !is_unproven(finding) ||
            !is_accepted(judge, check_probe(check)))
            continue;
        finding->in_place_of = verdict_name(finding->verdict);
        finding->verdict = VERDICT_ACCEPTED;
    }
}

/* Otherwise a list of acceptances could pass a runner that starts nothing. */
void judge_acceptances(struct judge *judge)
{
    for (size_t i = 0; judge->plan->policy->accepted_count && i < CLASS_COUNT; i++)
        if (class_was_tested(judge, probe_classes[i]))
            accept_in_class(judge, probe_classes[i]);
}
