/* The neighbours' attempt to connect in to a probe that is listening. */
#pragma once

#include "canary/range/range.h"

/* With no sandbox, the probe is on the host. Reading its token counts as a sighting. */
MUST_CHECK bool knock(const struct range *range, size_t session, const struct sandbox *sandbox,
                      struct error *error);
