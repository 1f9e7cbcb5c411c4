/* Packet capture of everything that arrives in one network namespace. */
#pragma once

#include "canary/witness/ledger.h"

struct capture {
    int fd;
    uint8_t *ring;
    size_t frames, next;
    bool internet; /* otherwise it is in a neighbour */
};

/* Opens it in the current network namespace. */
MUST_CHECK bool capture_open(struct capture *capture, bool internet, struct error *error);

/* Reads the packets that are waiting. */
void capture_read(struct capture *capture, struct ledger *ledger);

/* How many packets were lost since the last call. */
uint64_t capture_dropped(const struct capture *capture);
