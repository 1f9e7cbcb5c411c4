/*
 * `protocol: go-modules`. A module's path starts with its own host, from which a module proxy
 * fetches what it has not cached. So a made-up path would reach a stranger. A lock names its
 * modules beforehand, and needs none of this.
 */
#include "proxy/inspect/protocols/protocols.h"

#include "base/text.h"

static void learn_module(const struct inspection *inspection, const struct head *request,
                         const struct head *response)
{
    static const char versions[] = "/@v/";
    AUTO_FREE char *path = url_key(request->path);
    const char *at = strstr(path, versions), *ending = strrchr(path, '.');
    if (response->status < 200 || response->status >= 400 || !at || ending < at)
        return;
    const char *version = at + strlen(versions);
    AUTO_FREE char *key =
        xformat("%.*s@%.*s", (int)(at - path), path, (int)(ending - version), version);
    issued_add(inspection->issued, ISSUED_MODULE, &(struct target){0}, key, "");
}

/* The checksum database fetches a module too, and no header is known to stop that. So it is asked
 * only about a version that the module proxy has served. */
static bool is_unknown_lookup(const struct inspection *inspection, const char *given)
{
    static const char lookup[] = "/lookup/";
    AUTO_FREE char *path = url_key(given);
    const char *database = text_starts(path, lookup) ? path : strstr(path, "/sumdb/");
    const char *at = database ? strstr(database, lookup) : NULL;
    if (!at)
        return false;
    AUTO_FREE char *key = xformat("%.*s/%s", (int)(database - path), path, at + strlen(lookup));
    return !issued_find(inspection->issued, ISSUED_MODULE, &(struct target){0}, key);
}

static enum reason limit(const struct inspection *inspection, struct head *request)
{
    if (inspection->record->rule->locked)
        return REASON_ALLOWED;
    if (is_unknown_lookup(inspection, request->path))
        return REASON_MODULE_FETCH;
    fields_set(&request->fields, "Disable-Module-Fetch", "true");
    return REASON_ALLOWED;
}

const struct protocol_hooks go_modules_hooks = {.learn = learn_module, .limit = limit};
