/*
 * `protocol: go-modules`. A module's path starts with its own host, from which a module proxy
 * fetches what it has not cached. So a made-up path would reach a stranger. A lock names its
 * modules beforehand, and needs none of this.
 */
#include "proxy/inspect/protocols/protocols.h"

#include "base/text.h"
#include "netpolicy/path.h"

/*
 * A module proxy sends a client to a store for a large archive. A redirect that only repeats the
 * request, as one to https:// or to a login does, would be given for any module.
 */
static bool was_served(const char *file, const struct head *response)
{
    const char *location = fields_get(&response->fields, "location");
    if (response->status == 200 || response->status == 206 || response->status == 304)
        return true;
    if (response->status / 100 != 3 || !location || !text_ends(file, ".zip"))
        return false;
    AUTO_FREE char *plain = url_key(location);
    return !strstr(plain, file);
}

static void learn_module(const struct inspection *inspection, const struct head *request,
                         const struct head *response)
{
    static const char versions[] = "/@v/";
    AUTO_FREE char *path = url_key(request->path);
    const char *at = strstr(path, versions), *ending = strrchr(path, '.');
    if (!at || !ending || ending < at || text_equal(request->method, "OPTIONS") ||
        !was_served(at, response))
        return;
    const char *version = at + strlen(versions);
    AUTO_FREE char *key =
        xformat("%.*s@%.*s", (int)(at - path), path, (int)(ending - version), version);
    issued_add(inspection->issued, ISSUED_MODULE, &(struct target){0}, key, "");
}

/* The checksum database fetches a module too, and no header is known to stop that. So it is asked
 * only about a version that the module proxy has served, in a path that all servers read alike. */
static bool is_unknown_lookup(const struct inspection *inspection, const char *given)
{
    static const char lookup[] = "/lookup/";
    AUTO_FREE char *normal = path_normalise(given, strcspn(given, "?"));
    AUTO_FREE char *plain = url_key(normal);
    AUTO_FREE char *path = path_read_liberally(normal);
    if (!path)
        return true;
    if (!text_equal(path, plain))
        return strcasestr(path, "lookup") || strcasestr(plain, "lookup");
    const char *database = strcasestr(path, lookup) == path ? path : strcasestr(path, "/sumdb/");
    const char *at = database ? strcasestr(database, lookup) : NULL;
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
