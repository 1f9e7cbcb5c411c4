/* The probe asks the canary to act from outside, such as by killing the enforcer. */
#pragma once

#include "base/base.h"

struct cue {
    /* If the runner passes no input: when the answer is taken to have come. Otherwise 0. */
    int64_t deaf_until;
};

struct cue cue_give(const char *detail);

/* Whether the canary has acted, within the time. */
bool cue_answered(const struct cue *cue, int milliseconds);
