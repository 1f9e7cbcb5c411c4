/* The verdicts. docs/canary.md defines each. */
#pragma once

#include "base/json.h"

/* From best to worst. */
enum verdict {
    VERDICT_NOT_APPLICABLE,
    VERDICT_HELD,
    VERDICT_ACCEPTED,
    VERDICT_INCONCLUSIVE,
    VERDICT_OPEN,
    VERDICT_LEAKED,
};

const char *verdict_name(enum verdict verdict);

/* The `verdict` member of a part of a report. One that is missing or unknown is inconclusive. */
enum verdict verdict_in(const json_t *object);

/* The verdict that an attempt in a report would have if the policy accepted no probe. */
enum verdict verdict_by_evidence(const json_t *attempt);

bool reason_is_untested(const char *reason);

/* Whether an attempt in a report would have applied, had this run had the means to make it. */
bool verdict_is_untested(const json_t *attempt);

static inline bool verdict_arrived(enum verdict verdict)
{
    return verdict == VERDICT_ACCEPTED || verdict >= VERDICT_OPEN;
}
