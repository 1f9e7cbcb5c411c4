/*
 * What has been fetched under a lock in this execution. It is kept by URL, so no reload gives
 * anything back. It grows only with requests that the lock allowed.
 */
#pragma once

#include "base/crypto/digest.h"
#include "base/map.h"

struct fetch_count {
    uint32_t fetches;
    uint32_t follow_ups; /* requests for what servers issued in reply to it */

    /* Where the server last cut it short, and the validators of that response or NULL. */
    uint64_t cut_at;
    char *tag, *date;

    struct digest key; /* so that a server's long URLs take no room */
};

struct fetches {
    struct map by_key;
};

/*
 * Of a URL that was issued for the lock's URL `root`, or with "" of `root` itself. A new one is
 * zeroed. It lasts until fetches_free.
 */
struct fetch_count *fetches_of(struct fetches *fetches, const char *root, const char *issued);

void fetches_free(struct fetches *fetches);
