/* pnpm-lock.yaml, in versions 5 to 9. */
#include "netpolicy/lock/load.h"

#include "base/text.h"
#include "netpolicy/lock/tree.h"

#include <stdlib.h>

struct pnpm_lock {
    struct reading *reading;
    struct map names; /* of the packages that come from a registry */
    bool has_needs;   /* something depends on one of those */
};

static bool is_version(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits && text[digits] == '.' && strspn(text + digits + 1, "0123456789");
}

/*
 * Version 9 has NAME@VERSION, perhaps with a registry's alias and a colon before the version.
 * Version 6 has /NAME@VERSION(PEERS), and 5 has /NAME/VERSION_PEERS. Any other key is a place.
 */
static bool split_key(char *key, struct package *package)
{
    bool old = *key == '/';
    char *name = key + old, *end = *name == '@' ? strchrnul(name, '/') : name;
    end += *end ? 1 + strcspn(end + 1, "@/:") : 0;
    if (*end != '@' && !(old && *end == '/'))
        return false;
    *end = '\0';
    char *version = end + 1, *colon = version + strcspn(version, ":(");
    version = *colon == ':' ? colon + 1 : version;
    version[strcspn(version, "(_/")] = '\0';
    package->name = name;
    package->version = version;
    return is_version(version);
}

static bool read_package(struct pnpm_lock *lock, const char *key, const struct node *entry,
                         struct error *error)
{
    const struct node *resolution = node_get(entry, "resolution");
    const char *tarball = tree_text(resolution, "tarball");
    AUTO_FREE char *parts = xstrdup(key);
    struct package package = {"npm", .needs_index = true};
    if (!resolution || resolution->count == 0)
        return fail(error, "this entry has no resolution. " LOCK_IS_DAMAGED);
    bool has_version = split_key(parts, &package);
    if (has_version)
        map_add_key(&lock->names, package.name);
    /* Only a registry's packages have no type. */
    if (node_get(resolution, "type") || text_starts(tarball, "file:") ||
        reading_add_url(lock->reading, (struct mention){.url = tarball}))
        return true;
    if (*tarball && !strchr(tarball, ':'))
        reading_add_below_registries(lock->reading, "npm", tarball);
    return !has_version || reading_add_package(lock->reading, package, error);
}

/* A file that was cut between two entries is still YAML, but lacks what the rest of it needs. */
static bool check_needs(struct pnpm_lock *lock, const struct node *owner, struct error *error)
{
    static const char *const groups[] = {"dependencies", "devDependencies"};
    for (size_t i = 0; i < COUNT(groups); i++) {
        const struct node *needs = node_get(owner, groups[i]);
        for (size_t j = 0; needs && needs->kind == NODE_MAP && j < needs->count; j += 2) {
            const struct node *name = &needs->items[j], *value = name + 1;
            if (!is_version(value->kind == NODE_TEXT ? value->text : tree_text(value, "version")))
                continue;
            lock->has_needs = true;
            if (!map_get(&lock->names, name->text))
                return fail_at(error, name, "%s has no entry under packages. " LOCK_IS_DAMAGED,
                               name->text);
        }
    }
    return true;
}

static bool check_needs_of_each(struct pnpm_lock *lock, const struct node *map, struct error *error)
{
    for (size_t i = 1; map && map->kind == NODE_MAP && i < map->count; i += 2)
        if (!check_needs(lock, &map->items[i], error))
            return false;
    return true;
}

static bool read_packages(struct pnpm_lock *lock, const struct node *root, struct error *error)
{
    const struct node *map = node_get(root, "packages");
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i += 2)
        if (!read_package(lock, map->items[i].text, &map->items[i + 1], error))
            return fail_place(error, &map->items[i]);
    if (!check_needs(lock, root, error) || !check_needs_of_each(lock, map, error) ||
        !check_needs_of_each(lock, node_get(root, "importers"), error))
        return false;
    if (lock->has_needs && text_starts(tree_text(root, "lockfileVersion"), "9") &&
        !node_get(root, "snapshots"))
        return fail_at(error, root, "no snapshots follow the packages. " LOCK_IS_DAMAGED);
    return true;
}

bool lock_read_pnpm(struct reading *reading, const struct node *root, struct error *error)
{
    struct pnpm_lock lock = {.reading = reading};
    bool read = read_packages(&lock, root, error);
    map_free(&lock.names, free);
    return read;
}
