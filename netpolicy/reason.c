#include "netpolicy/reason.h"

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
