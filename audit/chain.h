/*
 * The audit log's hash chain, one for each execution. A line ends with its `hash`: the SHA-256 of
 * the hash before it, in hexadecimal, and of the line up to that member's comma.
 */
#pragma once

#include "base/json.h"

enum {
    CHAIN_ID_LENGTH = 16,
    CHAIN_HASH_LENGTH = 64,
    CHAIN_FIELDS_MAX = 160 /* what log_chain_finish adds to a line */
};

struct log_chain {
    char id[CHAIN_ID_LENGTH + 1];
    char hash[CHAIN_HASH_LENGTH + 1]; /* of its last line; empty before the first */
    int64_t length;
};

struct log_chain log_chain_begin(void);

/* Ends the unclosed JSON object that starts at `start` as the chain's next line, and gives the
 * chain as it is once that is written. */
struct log_chain log_chain_finish(const struct log_chain *chain, struct buffer *out, size_t start);

/* The chain as it is after `size` bytes of the lines that follow it. */
struct log_chain log_chain_after(const struct log_chain *chain, const uint8_t *lines, size_t size);

/* Whether a line, without its line feed, ends with the hash that follows from `previous`. */
bool log_chain_follows(const char *previous, const char *line, size_t length);
