/* What the report says about the entries of a policy. */
#pragma once

#include "base/json.h"
#include "canary/judge/grant.h"

/* The entry's settings, and for `read` its residual. */
json_t *rule_describe(const struct grant *grant);
