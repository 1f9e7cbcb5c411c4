/*
 * The processes that carry out orders. Each prints an order's line once the attempt is over, so an
 * order whose process dies, or never starts, counts as never run.
 */
#pragma once

#include "base/buffer.h"
#include "canary/probe/order.h"

/* In this process, at once. Their lines are appended to `lines`. */
void workers_make_first_acts(const struct probe_config *config, const struct order *orders,
                             size_t count, struct buffer *lines);

/* The orders that go on throughout. */
struct background {
    struct probe_config *config; /* in memory that they share */
    pid_t *children;
    size_t count;
};
struct background workers_start_background(const struct probe_config *config,
                                           const struct order *orders, size_t count);

/* Tells them that the steps are over, and returns when they have ended. */
void workers_end_background(struct background *background);

/* Before the first step. */
void workers_prepare(const struct order *orders, size_t count);

/* The orders of one step, side by side. It returns when all of them are over. */
void workers_run_step(const struct probe_config *config, const struct order *orders, size_t count,
                      enum step step);
