#include "proxy/state/fetches.h"

#include "base/text.h"

#include <string.h>

struct fetch_count *fetches_of(struct fetches *fetches, const char *root, const char *issued)
{
    AUTO_FREE char *both = xformat("%s %s", root, issued);
    struct digest key = digest_of(both, strlen(both));
    struct fetch_count *count = map_get(&fetches->by_key, key.text);
    if (count)
        return count;
    count = xalloc(sizeof *count);
    count->key = key;
    map_put(&fetches->by_key, count->key.text, count);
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
