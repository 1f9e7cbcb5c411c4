/* The system's folders: a run as root sees no more of them than any user does. */
#pragma once

#include "egress/view/view.h"

/*
 * Where it can, gives each system folder of the view an overlay under `scratch` as its source, and
 * marks the files that have a place in that. `as_root` says whether the caller began as root.
 */
MUST_CHECK bool system_overlay(struct view *view, const char *scratch, bool as_root,
                               struct error *error);

/* Adds the files of /proc that only root may read, unless the caller is not root. */
void system_list_closed_in_proc(struct strings *paths);
