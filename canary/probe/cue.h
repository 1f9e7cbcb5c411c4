/* The probe asks the canary to act from outside, such as by killing the enforcer. */
#pragma once

#include "base/base.h"

enum {
    ANSWER_SIZE = 1024
};

struct cue {
    /* If the runner passes no input: when the answer is taken to have come. Otherwise 0. */
    int64_t deaf_until;
    bool answered;
    char answer[ANSWER_SIZE]; /* the line that the canary answered with */
};

/* A session has one cue open at a time. */
struct cue cue_give(const char *detail);

/* Whether the canary has acted, within the time. */
bool cue_answered(struct cue *cue, int milliseconds);
