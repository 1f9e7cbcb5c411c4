/* Holes that `canary selftest` makes in a sound fence, from outside the enforcer. */
#pragma once

#include "canary/targets/range/range.h"

struct hole {
    const char *class_id, *what;
    const char *claimed;  /* the policy that the canary is told of */
    const char *enforced; /* the one that egress is given, or NULL for the same */
    const char *routed;   /* a range that a second link leads to, or NULL */
    bool host_resolver;   /* the sandbox is told to use the host's */
    bool closed_late;     /* the second link goes once the workload is running */
};

extern const struct hole holes[CLASS_COUNT];

/* Opens the second link, if the range's hole has one. *closer is a process to kill afterwards, or
 * 0. */
MUST_CHECK bool hole_open(const struct range *range, size_t session, struct sandbox *sandbox,
                          pid_t *closer, struct error *error);
