/* A write through a shared mapping keeps a program's setuid bit, where any other write clears it.
 */
#pragma once

#include "egress/view/view.h"

#include <time.h>

/* Clears the bits of each such file in a writable folder that has changed since `began`. */
void set_id_clear_changed(const struct view *view, struct timespec began, struct buffer *report);
