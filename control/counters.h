/*
 * What one execution has done so far. The proxy counts in a file that it has mapped, so `egress
 * metrics` asks it nothing.
 */
#pragma once

#include "netpolicy/reason.h"

enum {
    STATUS_CLASSES = 6 /* by a status's first digit, and 0 for none */
};

struct counters {
    char release[16]; /* whose layout this is */
    uint64_t decisions[REASON_COUNT], waived[REASON_COUNT];
    uint64_t requests[STATUS_CLASSES], request_ms; /* of those that have ended */
    uint64_t connections;                          /* likewise, that were relayed */
    uint64_t sent, received;
    uint64_t open; /* connections from the sandbox */
};
