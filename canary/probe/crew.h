/*
 * The processes that carry out orders. Each prints an order's line once the attempt is over, so an
 * order whose process dies, or never starts, counts as never run.
 */
#pragma once

#include "canary/probe/order.h"

/* In this process. */
void crew_carry_out(const struct scene *scene, const struct order *order);

/* The orders of one step, side by side. It returns when all of them are over. */
void crew_run_step(const struct scene *scene, const struct order *orders, size_t count,
                   enum step step);
