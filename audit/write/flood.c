#include "audit/write/flood.h"

#include "netpolicy/limits.h"

#include <stdlib.h>

enum {
    SEEN_BITS = 1 << 16,
    SEEN_MAX = SEEN_BITS / 32 /* then all are forgotten, before collisions grow common */
};

/* A collision makes a line count as a repeat, and only within one reason. */
static bool note_seen(struct news *news, const struct record *record)
{
    AUTO_FREE char *key = xformat("%s %s", target_format(&record->target).text, record->request);
    uint64_t hash = hash_bytes(HASH_START, key, strlen(key));
    uint64_t index = (hash ^ hash >> 32) % SEEN_BITS;
    uint8_t bit = (uint8_t)(1U << index % 8);
    if (!news->seen || news->seen_count == SEEN_MAX) {
        free(news->seen);
        news->seen = xalloc(SEEN_BITS / 8);
        news->seen_count = 0;
    }
    bool seen = news->seen[index / 8] & bit;
    news->seen[index / 8] |= bit;
    news->seen_count += !seen;
    return seen;
}

static struct token_bucket *share_if_left(struct token_bucket *share, int kibibytes)
{
    return token_bucket_has_room(share, kibibytes * 1024.0, kibibytes * 1024.0 / SECONDS_PER_DAY)
               ? share
               : NULL;
}

struct token_bucket *flood_admit(struct flood *flood, const struct record *record)
{
    struct news *news = &flood->by_reason[record->reason];
    return note_seen(news, record) ? share_if_left(&flood->repeated, LIMIT_LOG_REPEATED_KIB)
                                   : share_if_left(&news->share, LIMIT_LOG_NEW_KIB);
}

void flood_free(struct flood *flood)
{
    for (size_t i = 0; i < REASON_COUNT; i++)
        free(flood->by_reason[i].seen);
    *flood = (struct flood){0};
}
