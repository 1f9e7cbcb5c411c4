/*
 * What the witness knows of those who connect, to choose whose connection ends when it is full.
 * Addresses share a fixed number of entries, so strangers cannot make it grow. Any thread may call.
 */
#pragma once

#include "base/net/address.h"

#include <stdatomic.h>

enum {
    CALLER_ENTRIES = 1 << 14
};

struct caller {
    atomic_uint connections;
    atomic_bool known; /* it has taken part in a run */
};

struct callers {
    uint64_t seed;
    struct caller all[CALLER_ENTRIES];
};

/* One host can have every address of an IPv6 network, so those count as one. */
struct caller *caller_at(struct callers *callers, const struct address *address);

void callers_forget(struct callers *callers);

/* Whether a connection of `one` should end sooner: strangers' do, and those of who has most. */
bool caller_yields_to(const struct caller *one, const struct caller *other);

/* Whether it has too many connections with no token to be a sandbox that leaks. */
bool caller_floods(const struct caller *caller);

/* What to tell the runs when one of its connections is ended early: an enum loss, or 0. */
unsigned caller_loss(const struct caller *caller);
