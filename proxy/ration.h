/* A token bucket. A zeroed one is full. */
#pragma once

#include "base/base.h"

enum {
    RATION_DAY = 86400
};

struct ration {
    double spent;
    int64_t at_ms;
};

/* Whether some of `burst` is left. The caller then adds what it takes to `spent`. */
static inline bool ration_is_left(struct ration *ration, double burst, double per_second)
{
    int64_t now = clock_ms();
    double regained = (double)(now - ration->at_ms) * per_second / 1000;
    *ration = (struct ration){ration->spent > regained ? ration->spent - regained : 0, now};
    return ration->spent < burst;
}
