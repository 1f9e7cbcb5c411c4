/* What to do about a refusal. Each text is on the heap, and is safe to print. */
#pragma once

#include "audit/record.h"

/* The narrowest change of policy that would allow it, or else what to do. */
char *fix_propose(const struct record *record);

/* The same, for the change that would let a dropped header through. */
char *fix_propose_for_drop(const struct record *record, enum drop_cause cause);
