/* The seccomp profile in an OCI runtime's config.json. */
#pragma once

#include "base/json.h"

/* Makes the `linux` object refuse the calls in refused_calls.c, beside whatever it refuses now. */
void profile_refuse_calls(json_t *linux_object);
