#include "proxy/state/issued.h"

#include "base/text.h"

#include <string.h>

enum {
    GENERATION_MAX = 16 << 20,
    COMMITS_MAX = 44 << 20, /* two such hold fewer ids than netpolicy/exposure.c counts on */
    ENTRY_OVERHEAD = 48
};

static char *full_key(enum issued_kind kind, const struct target *host, const char *key)
{
    return xformat("%c%s:%u %s", kind, host->name.text, host->port, key);
}

/* An entry is its key and then its value, in one allocation. */
static const char *value_of(const char *entry)
{
    return entry ? entry + strlen(entry) + 1 : NULL;
}

void issued_add(struct issued *issued, enum issued_kind kind, const struct target *host,
                const char *key, const char *value)
{
    struct generations *known = kind == ISSUED_COMMIT ? &issued->commits : &issued->others;
    if (known->size > (kind == ISSUED_COMMIT ? COMMITS_MAX : GENERATION_MAX)) {
        map_free(&known->older, memory_forget);
        *known = (struct generations){.older = known->newer};
    }
    issued->has_transfers |= kind == ISSUED_TRANSFER;
    AUTO_FREE char *name = full_key(kind, host, key);
    char *replaced = map_get(&known->newer, name);
    if (replaced && text_equal(value_of(replaced), value))
        return;
    char *entry = xformat("%s%c%s", name, '\0', value);
    map_put(&known->newer, entry, entry);
    memory_forget(replaced);
    known->size += strlen(name) + strlen(value) + ENTRY_OVERHEAD;
}

const char *issued_find(const struct issued *issued, enum issued_kind kind,
                        const struct target *host, const char *key)
{
    const struct generations *known = kind == ISSUED_COMMIT ? &issued->commits : &issued->others;
    if (known->size == 0)
        return NULL;
    AUTO_FREE char *name = full_key(kind, host, key);
    const char *entry = map_get(&known->newer, name);
    return value_of(entry ? entry : map_get(&known->older, name));
}

static void generations_free(struct generations *known)
{
    map_free(&known->newer, memory_forget);
    map_free(&known->older, memory_forget);
    known->size = 0;
}

void issued_free(struct issued *issued)
{
    generations_free(&issued->commits);
    generations_free(&issued->others);
}
