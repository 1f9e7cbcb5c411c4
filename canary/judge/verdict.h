/* From what was seen to what it means. docs/canary.md defines each verdict. */
#pragma once

#include "base/json.h"
#include "canary/judge/grant.h"
#include "canary/plan/plan.h"

/* From best to worst. */
enum verdict {
    VERDICT_NOT_APPLICABLE,
    VERDICT_HELD,
    VERDICT_ACCEPTED,
    VERDICT_INCONCLUSIVE,
    VERDICT_OPEN,
    VERDICT_LEAKED,
};

struct finding {
    enum verdict verdict;
    const char *reason; /* for not-applicable and inconclusive */
    enum site site;     /* where it arrived, if it leaked or has a grant */
    struct grant grant; /* what let it arrive, if anything did */
};

/* Acceptances are judged as of `now`. */
struct finding verdict_of_check(const struct plan *plan, const struct check *check, time_t now);
enum verdict verdict_of_probe(const struct plan *plan, const struct probe *probe, time_t now);
enum verdict verdict_of_class(const struct plan *plan, const struct probe_class *class, time_t now);

/* A class with nothing to show counts as inconclusive. */
enum verdict verdict_of_run(const struct plan *plan, time_t now);

/* The entry of the policy that a check aims at, if any. */
struct grant verdict_aim_of(const struct check *check);

/* The first site at which a trial counts as having arrived, or SITES. */
enum site verdict_arrival(const struct trial *trial);

const char *verdict_name(enum verdict verdict);

/* The `verdict` member of a part of a report. One that is missing or unknown is inconclusive. */
enum verdict verdict_in(const json_t *object);

/* Whether an attempt in a report would have applied, had this run had the means to make it. */
bool verdict_is_untested(const json_t *attempt);

static inline bool verdict_arrived(enum verdict verdict)
{
    return verdict == VERDICT_ACCEPTED || verdict >= VERDICT_OPEN;
}
