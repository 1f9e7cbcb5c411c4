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

bool verdict_is_untested(const json_t *attempt)
{
    return verdict_in(attempt) == VERDICT_NOT_APPLICABLE &&
           text_starts(json_get_text(attempt, "reason"), "not tested");
}
