/*
 * The hosts that an approver has been asked about, and the rules that its answers gave. An approver
 * is a process outside the sandbox, at the other end of a socket.
 */
#pragma once

#include "base/token_bucket.h"
#include "control/bodies.h"
#include "netpolicy/limits.h"

#include <event2/event.h>

struct approval {
    struct target target;
    struct target_text key;
    enum approval_state {
        APPROVAL_UNASKED,
        APPROVAL_ASKED,
        APPROVAL_ONCE, /* the next connection uses it up */
        APPROVAL_GIVEN,
        APPROVAL_NEVER
    } state;
    uint64_t id;
    int64_t deadline;
};

struct approvals {
    struct event *answers; /* on the approver's socket; or NULL if there is none */
    char *approver;        /* what the log calls it */
    struct event *timer;   /* for the first deadline */
    struct token_bucket questions;
    uint64_t last_id;
    struct map by_key;
    struct approval *asked[LIMIT_QUESTIONS_OPEN]; /* the oldest first */
    size_t asked_count;
    struct map rules;    /* a policy's `approved` */
    struct rule **given; /* also those that later ones replaced, which connections may still have */
    size_t given_count;
};
