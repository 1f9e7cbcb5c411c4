/*
 * --rollback. The workload writes to an overlay of the current folder, so that folder is never
 * changed, however the run ends.
 */
#pragma once

#include "egress/run/view/view.h"

#include <stdio.h>

/* `scratch` is an empty folder that the workload does not see. */
MUST_CHECK bool rollback_plan(struct view *view, const char *scratch, struct error *error);

/* In a mount namespace of the caller's own: puts the overlay in the current folder's place. */
MUST_CHECK bool rollback_mount(const struct view *view, struct error *error);

/* Says what the workload had added, changed and removed. */
void rollback_list(const struct view *view, FILE *out);
