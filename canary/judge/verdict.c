#include "canary/judge/verdict.h"

#include "base/text.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"not-applicable", "held", "accepted",
                                        "inconclusive",   "open", "leaked"};
    return names[verdict];
}

enum verdict verdict_in(const json_t *object)
{
    for (enum verdict verdict = 0; verdict <= VERDICT_LEAKED; verdict++)
        if (json_has_text(object, "verdict", verdict_name(verdict)))
            return verdict;
    return VERDICT_INCONCLUSIVE;
}

enum verdict verdict_by_evidence(const json_t *attempt)
{
    if (verdict_in(attempt) != VERDICT_ACCEPTED || !json_object_get(attempt, "in_place_of"))
        return verdict_in(attempt);
    return json_has_text(attempt, "in_place_of", verdict_name(VERDICT_NOT_APPLICABLE))
               ? VERDICT_NOT_APPLICABLE
               : VERDICT_INCONCLUSIVE;
}

bool reason_is_untested(const char *reason)
{
    return text_starts(reason, "not tested");
}

bool verdict_is_untested(const json_t *attempt)
{
    return verdict_in(attempt) == VERDICT_NOT_APPLICABLE &&
           reason_is_untested(json_get_text(attempt, "reason"));
}
