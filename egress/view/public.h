/* A run as root sees no more of the system than any user does. */
#pragma once

#include "egress/view/view.h"

/* Changes each system folder of the view. The mounts that this takes go under `scratch`. */
MUST_CHECK bool public_limit_system(struct view *view, const char *scratch, struct error *error);

/* Adds the files of /proc that only root may read, unless the caller is not root. */
void public_list_closed_in_proc(struct strings *paths);
