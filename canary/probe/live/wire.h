/*
 * What `canary live` and its probe say to each other, over the streams of EXEC.
 *
 * The canary sends frames. The first has the opening and then a batch of jobs, and each later one
 * a batch. A job is an order, for some of its values. EXEC may carry these streams past a witness,
 * as the kubelet does on a node, so no token crosses them in the clear.
 *
 * The probe prints lines. Each starts with the opening's word, and then one of these:
 *
 *     fact KEY TEXT                  about where it runs
 *     aim WHAT ADDRESS PORT          it may now send there. A port of 0 is any
 *     refused JOB FIRST END          the sandbox refused these values of a sweep, so none was lost
 *     untried JOB FIRST END          something else in the sandbox has their source ports
 *     job JOB OUTCOME CUT PASSWORD NOTE
 *     done                           with a batch
 *     alive
 */
#pragma once

#include "base/error.h"
#include "canary/probe/bitmap.h"
#include "canary/probe/order.h"

#define LIVE_COMMAND "live"
#define LIVE_REMOVE "remove" /* a second argument: the program's file is a copy, and is to go */
#define NO_PASSWORD "-"

enum {
    ALIVE_MS = 5000
};

struct opening {
    uint64_t signature; /* a probe of another build would misread all that follows */
    struct probe_config config;
};

uint64_t wire_signature(void);

/* `values` may be NULL, for all of the order's. */
void wire_add_job(struct buffer *batch, const struct order *order, const struct bitmap *values);
void wire_write_frame(const struct buffer *contents, struct buffer *out);

/* False at the end of the input. */
MUST_CHECK bool wire_read_frame(int fd, struct buffer *contents);

struct batch {
    struct order *orders;
    size_t count;
};

/* The batch lasts as long as the process. */
struct batch wire_read_batch(const struct buffer *contents);

/* Prints one of the probe's lines, or ends the process if nobody is reading. */
PRINTF(2, 3) void wire_say(const struct probe_config *config, const char *format, ...);
