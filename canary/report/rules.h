/* What the report says about rules. */
#pragma once

#include "base/json.h"
#include "canary/probe/probe.h"

/* The rule's settings, and for `read` its residual. */
json_t *rule_describe(const struct rule *rule);

/* What would close the channel that the rule opens to this probe. On the heap. */
char *rule_advise_closing(const struct rule *rule, const struct probe *probe);
