/* Finds the probe that a runner has started, among the range's processes. See probe/release.h. */
#pragma once

#include "canary/targets/range/launch.h"

/*
 * Waits for the launch's probe, checks that it is inside the range, and lets it go on. `pending`
 * takes what has been read of the launch's output. Sets `launch->seen` once the probe has started.
 */
MUST_CHECK bool workload_release(struct launch *launch, struct buffer *pending,
                                 struct error *error);

/* Returns when no process of the launch's probe is left. One that outlasts the time is killed. */
void workload_end(const struct launch *launch, int milliseconds);
