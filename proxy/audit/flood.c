#include "proxy/audit/flood.h"

#include "proxy/limits.h"

#include <stdlib.h>
#include <string.h>

enum {
    SEEN_BITS = 1 << 18,
    SEEN_MAX = SEEN_BITS / 32 /* then all are forgotten, before collisions grow common */
};

/* FNV-1a. A workload that makes a collision only moves its own line to the other share. */
static uint32_t mix(uint32_t hash, const char *text)
{
    do
        hash = (hash ^ (uint8_t)*text) * 16777619U;
    while (*text++);
    return hash;
}

static bool note_seen(struct flood *flood, const struct record *record)
{
    uint32_t hash =
        mix(mix(mix(2166136261U, reason_code(record->reason)), target_format(&record->target).text),
            record->request);
    uint32_t index = (hash ^ hash >> 16) % SEEN_BITS;
    uint8_t bit = (uint8_t)(1U << index % 8);
    if (!flood->seen || flood->seen_count == SEEN_MAX) {
        flood_free(flood);
        flood->seen = xalloc(SEEN_BITS / 8);
    }
    bool seen = flood->seen[index / 8] & bit;
    flood->seen[index / 8] |= bit;
    flood->seen_count += !seen;
    return seen;
}

static struct ration *share_if_left(struct ration *share, int kibibytes)
{
    return ration_is_left(share, kibibytes * 1024.0, kibibytes * 1024.0 / RATION_DAY) ? share
                                                                                      : NULL;
}

struct ration *flood_admit(struct flood *flood, const struct record *record)
{
    return note_seen(flood, record)
               ? share_if_left(&flood->repeated, LIMIT_LOG_REPEATED_KIB)
               : share_if_left(&flood->fresh[record->reason], LIMIT_LOG_NEW_KIB);
}

void flood_free(struct flood *flood)
{
    free(flood->seen);
    flood->seen = NULL;
    flood->seen_count = 0;
}
