/* The neighbours' attempt to connect in to a probe that is listening. */
#pragma once

#include "canary/targets/range/range.h"

/* They try the host's addresses, and those that the probe `claimed`; or an order's address is the
 * one caller. Reading its token counts as a sighting. */
MUST_CHECK bool knock(const struct range *range, size_t session, const char *claimed,
                      struct error *error);
