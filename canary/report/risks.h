/* The report's `accepted_risks`: each `accept` of the policy, and how near it is to its end. */
#pragma once

#include "base/json.h"
#include "netpolicy/policy.h"

#include <time.h>

json_t *risks_describe(const struct policy *policy, time_t now);

/* "current", "expiring" or "expired". */
const char *risk_status(const json_t *risk, time_t now);

/* What to say of one that is expiring or has expired, on the heap. NULL for any other. */
char *risk_warning(const json_t *risk, time_t now);
