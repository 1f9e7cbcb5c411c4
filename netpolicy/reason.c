#include "netpolicy/reason.h"

#include "base/text.h"

static const struct {
    const char *code, *meaning;
} reasons[] = {
#define X(constant, code, meaning) {code, meaning},
    REASONS(X)
#undef X
};

const char *reason_code(enum reason reason)
{
    return reasons[reason].code;
}

const char *reason_meaning(enum reason reason)
{
    return reasons[reason].meaning;
}

bool reason_parse(enum reason *reason, const char *code)
{
    for (*reason = 0; (int)*reason < REASON_COUNT; ++*reason)
        if (text_equal(reason_code(*reason), code))
            return true;
    return false;
}
