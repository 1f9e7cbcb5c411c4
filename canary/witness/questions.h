/* Lookups that have no room for a token. The witness knows them by what they ask. */
#pragma once

#include "base/reader.h"
#include "canary/judge/sightings.h"

struct ledger;

/* What the plan's trials will ask, by name. Only the capture's thread uses it. */
void questions_list(struct ledger *ledger);

/* Records each value that this DNS message is the sign of. */
void questions_match(struct ledger *ledger, const struct sighting *seen, struct reader message);
