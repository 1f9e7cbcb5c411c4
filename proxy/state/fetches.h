/*
 * What has been fetched under a lock in this execution. It is kept by URL, so no reload gives
 * anything back. It grows only with requests that the lock allowed.
 */
#pragma once

#include "base/map.h"

struct fetch_count {
    uint32_t fetches;
    uint32_t follow_ups; /* requests for what servers issued in reply to it */

    /* Where the server last cut it short, and the validators of that response or NULL. */
    uint64_t cut_at;
    char *tag, *date;

    char key[];
};

struct fetches {
    struct map by_key;
};

/* A new one is zeroed. It lasts until fetches_free. */
struct fetch_count *fetches_of(struct fetches *fetches, const char *key);

void fetches_free(struct fetches *fetches);
