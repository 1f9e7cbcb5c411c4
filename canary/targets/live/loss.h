/* How often each attempt must be made on a path that loses packets. Losses count as independent. */
#pragma once

#include "base/base.h"

#define MISS_CHANCE_MAX 1e-4

struct path {
    double loss;       /* of packets, each way: the most that the controls leave likely */
    bool token_in_syn; /* both the sandbox and the path let a SYN carry one */
};

enum attempt_kind {
    KIND_CONNECTION,
    KIND_DATAGRAM,
    KIND_TCP_SWEEP, /* whole connections once, and then SYNs alone if those can carry a token */
    ATTEMPT_KINDS,
};

/* Raises the path's loss to what this sample shows. */
void path_add_sample(struct path *path, uint32_t sent, uint32_t arrived);

/* Whether any number of rounds that a run has time for will do. */
bool path_is_usable(const struct path *path);

uint32_t path_rounds(const struct path *path, enum attempt_kind kind);

/* The chance that one open value goes unseen in so many rounds. */
double path_miss_chance(const struct path *path, enum attempt_kind kind, uint32_t rounds);
