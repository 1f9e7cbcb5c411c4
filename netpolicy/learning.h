/* The policy under which `egress learn` watches a trusted workload. No file can spell it. */
#pragma once

#include "netpolicy/policy.h"

#define LEARNING_ORIGIN "egress learn"

/*
 * Adds rules for whatever public host and port the policy does not name: inspected on ports 80 and
 * 443, and raw TCP elsewhere. Private ranges, metadata and the deny list stay closed.
 */
MUST_CHECK bool learning_open(struct policy *policy, struct error *error);
