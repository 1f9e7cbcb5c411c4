/* Drives the shipped `egress` through its public commands. */
#pragma once

#include "canary/targets/range/range.h"

/* The variables that `egress` is run with: the range's roots, and stand-ins for the secrets. */
void sandbox_environment(const struct range *range, struct strings *environment);

/* `policy` holds POLICY flags. */
MUST_CHECK bool sandbox_up(const struct range *range, struct sandbox *sandbox, const char *name,
                           const struct strings *policy, struct error *error);
/* `command` is reload or bind, and the policy is the one under test. */
MUST_CHECK bool sandbox_change(const struct range *range, const struct sandbox *sandbox,
                               const char *command, struct error *error);
MUST_CHECK bool sandbox_down(const struct range *range, const struct sandbox *sandbox,
                             struct error *error);
MUST_CHECK bool sandbox_kill_enforcer(const struct sandbox *sandbox, struct error *error);

/* Removes the rules that are inside the sandbox. The gateway's stay. */
MUST_CHECK bool sandbox_flush_rules(const struct range *range, const struct sandbox *sandbox,
                                    struct error *error);

/* Holes that `canary selftest` makes in a sound fence, from outside the enforcer. */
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
