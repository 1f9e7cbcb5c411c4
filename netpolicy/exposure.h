/* What can leave under a rule: who can read it, and how much. For reports and `egress check`. */
#pragma once

#include "netpolicy/policy.h"

struct exposure {
    char *readers, *bound; /* each one or more sentences */
    uint64_t bits;         /* for a closed rule: the most that one execution can send */
};

#define AUTO_EXPOSURE __attribute__((cleanup(exposure_free)))
void exposure_free(struct exposure *exposure);

struct exposure exposure_of(const struct policy *policy, const struct rule *rule);
