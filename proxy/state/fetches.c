#include "proxy/state/fetches.h"

#include <string.h>

struct fetch_count *fetches_of(struct fetches *fetches, const char *key)
{
    struct fetch_count *count = map_get(&fetches->by_key, key);
    if (count)
        return count;
    count = xalloc(sizeof *count + strlen(key) + 1);
    memcpy(count->key, key, strlen(key));
    map_put(&fetches->by_key, count->key, count);
    return count;
}

static void release(void *value)
{
    struct fetch_count *count = value;
    memory_forget(count->tag);
    memory_forget(count->date);
    memory_forget(count);
}

void fetches_free(struct fetches *fetches)
{
    map_free(&fetches->by_key, release);
}
