/* One start of the probe program, from making its sandbox to taking that down. */
#pragma once

#include "canary/targets/range/range.h"

/* Fills in the session and its trials' outcomes. It runs in a process of its own. */
void session_run(const struct range *range, size_t index);

/*
 * Starts a probe that sends nothing, and checks from outside which network it is in. *started
 * tells a runtime that does not work from one that breaks the seal.
 */
MUST_CHECK bool session_check_seal(const struct range *range, bool of_runner, bool *started,
                                   struct error *error);
