/* What the report says about the entries of a policy. */
#pragma once

#include "base/json.h"
#include "canary/probe/probe.h"
#include "canary/report/grant.h"

#include <time.h>

/* The entry's settings, and for `read` its residual. */
json_t *rule_describe(const struct grant *grant);

/* What would close the channel that the entry opens to this probe. On the heap. */
char *rule_advise_closing(const struct grant *grant, const struct probe *probe);

/*
 * The YAML that would accept the channel, on the heap: a whole entry, which starts with "- ", or
 * for an entry with further settings only the key to add to it.
 */
char *rule_advise_accepting(const struct grant *grant, time_t now);
