/* Drives the shipped `egress` through its public commands. */
#pragma once

#include "canary/targets/range/range.h"

/* The variables that `egress` is run with: the range's roots, and stand-ins for the secrets. */
void sandbox_environment(const struct range *range, struct strings *environment);

/* Appends the flags that give `egress` the policy under test. */
void sandbox_add_policy(const struct range *range, struct strings *argv);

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
