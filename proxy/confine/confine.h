/* The proxy's confinement of itself. docs/threat-model.md says what is left to it. */
#pragma once

#include "base/error.h"

/* Gives up every privilege, the file system, and all system calls but those of filter.c. */
MUST_CHECK bool confine_self(bool leave_root, struct error *error);
