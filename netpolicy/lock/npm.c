/* package-lock.json, in versions 1 to 3. */
#include "netpolicy/lock/load.h"

#include "base/text.h"
#include "netpolicy/lock/tree.h"

#include <ctype.h>
#include <stdlib.h>

struct npm_lock {
    struct reading *reading;
    struct map places; /* how many have each package, since npm fetches for each at once */
    bool asks_index;   /* npm fills in what an old lock lacks */
};

static uint32_t count_place(struct npm_lock *lock, const char *name, const char *version)
{
    size_t size = strlen(name) + strlen(version) + sizeof "@";
    struct place {
        uint32_t count;
        char key[];
    } *place = xalloc(sizeof *place + size), *known;
    stpcpy(stpcpy(stpcpy(place->key, name), "@"), version);
    if ((known = map_get(&lock->places, place->key))) {
        free(place);
        return ++known->count;
    }
    map_put(&lock->places, place->key, place);
    return place->count = 1;
}

/* npm 5 and 6 wrote false where they did not know it. */
static const char *find_resolved(const struct node *place)
{
    const struct node *resolved = node_get(place, "resolved");
    return resolved && resolved->quoted ? resolved->text : "";
}

/* npm sends what the lock resolves at the public registry to the configured one. */
static bool read_place(struct npm_lock *lock, const char *name, const struct node *place,
                       struct error *error)
{
    const char *resolved = find_resolved(place);
    const char *version = tree_text(place, "version");
    AUTO_FREE char *alias = text_starts(version, "npm:") ? xstrdup(version + strlen("npm:")) : NULL;
    char *at = alias ? strrchr(alias, '@') : NULL;
    if (at) {
        *at = '\0';
        name = alias;
        version = at + 1;
    }
    if (!reading_add_github_commit(lock->reading, *resolved ? resolved : version, error))
        return fail_place(error, place);
    uint32_t times = count_place(lock, name, version);
    /* The whole tree's URLs are added later, once each. */
    bool taken = times > 1
                     ? reading_add_url(lock->reading, (struct mention){resolved, .times = times})
                     : reading_takes_url(lock->reading, resolved);
    bool bundled = text_equal(tree_text(place, "inBundle"), "true") ||
                   text_equal(tree_text(place, "bundled"), "true");
    if ((taken && !lock->asks_index) || bundled || !isdigit((uint8_t)*version) ||
        (*resolved && !text_starts(resolved, "http")))
        return true;
    struct package package = {"npm", name, version, lock->asks_index || !*resolved, times};
    return reading_add_package(lock->reading, package, error) || fail_place(error, place);
}

/* Version 1 nests them. */
static bool read_dependencies(struct npm_lock *lock, const struct node *parent, struct error *error)
{
    const struct node *map = node_get(parent, "dependencies");
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i += 2)
        if (!read_place(lock, map->items[i].text, &map->items[i + 1], error) ||
            !read_dependencies(lock, &map->items[i + 1], error))
            return false;
    return true;
}

static bool read_packages(struct npm_lock *lock, const struct node *map, struct error *error)
{
    static const char folder[] = "node_modules/";
    for (size_t i = 0; i < map->count; i += 2) {
        const char *name = NULL, *given = tree_text(&map->items[i + 1], "name");
        for (const char *at = map->items[i].text; (at = strstr(at, folder));)
            name = at += strlen(folder);
        if (name && !read_place(lock, *given ? given : name, &map->items[i + 1], error))
            return false;
    }
    return true;
}

/* Bun's lock has the same keys, with a list for each package. */
static bool is_npms(const struct node *root)
{
    const struct node *packages = node_get(root, "packages");
    if (!node_get(root, "lockfileVersion") || (packages && packages->kind != NODE_MAP))
        return false;
    return !packages || packages->count == 0 || packages->items[1].kind == NODE_MAP;
}

bool lock_read_npm(struct reading *reading, struct buffer *text, struct error *error)
{
    AUTO_TREE struct tree tree = {0};
    if (!tree_parse_json(&tree, reading->file, buffer_text(text), error))
        return false;
    if (!is_npms(&tree.root))
        return fail_at(error, &tree.root,
                       "this JSON is not a package-lock.json. " LOCK_BY_LEARNING);
    const struct node *packages = node_get(&tree.root, "packages");
    struct npm_lock lock = {reading, .asks_index = !packages};
    bool read = packages ? read_packages(&lock, packages, error)
                         : read_dependencies(&lock, &tree.root, error);
    map_free(&lock.places, free);
    reading_add_urls(reading, &tree.root);
    reading_begin_registries(reading, "npm");
    return read;
}
