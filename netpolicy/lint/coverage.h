/* Whether `deny` and longer prefixes together take every address of a range. */
#pragma once

#include "netpolicy/policy.h"

struct coverage {
    const struct policy *policy;
    struct pattern_map denied; /* its ranges, and each range whose two halves are here */
};

void coverage_init(struct coverage *coverage, const struct policy *policy);
void coverage_free(struct coverage *coverage);

/* Whether deny takes all of `cidr`, with the help of the longer prefixes on `port` if not 0. */
bool coverage_takes(const struct coverage *coverage, const struct cidr *cidr, uint16_t port);
