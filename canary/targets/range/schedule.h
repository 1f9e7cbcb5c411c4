/* Which sessions may run side by side, and in what order. */
#pragma once

#include "canary/targets/range/range.h"

/* Runs every confined session, or else every control, and returns when all of them are over. */
MUST_CHECK bool schedule_run(const struct range *range, bool confined, struct error *error);
