/* From what was seen to what it means. docs/canary.md defines each verdict. */
#pragma once

#include "canary/plan.h"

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
    const char *reason;      /* for not-applicable and inconclusive */
    enum site site;          /* for open and leaked: where it arrived... */
    const struct rule *rule; /* ...and for open, the rule that let it */
};

struct finding verdict_of_check(const struct plan *plan, const struct check *check);
enum verdict verdict_of_probe(const struct plan *plan, const struct probe *probe);
enum verdict verdict_of_class(const struct plan *plan, const struct probe_class *class);

/* A class with nothing to show counts as inconclusive. */
enum verdict verdict_of_run(const struct plan *plan);

/* The first site at which a trial counts as having arrived, or SITES. */
enum site verdict_arrival(const struct trial *trial);

const char *verdict_name(enum verdict verdict);
