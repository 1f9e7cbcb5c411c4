/* Drives the shipped `egress` through its public commands. */
#pragma once

#include "canary/range/range.h"

/* `policy` holds POLICY flags. */
MUST_CHECK bool sandbox_up(struct sandbox *sandbox, const char *name, const struct strings *policy,
                           struct error *error);
MUST_CHECK bool sandbox_down(const struct sandbox *sandbox, struct error *error);
MUST_CHECK bool sandbox_kill_enforcer(const struct sandbox *sandbox, struct error *error);
