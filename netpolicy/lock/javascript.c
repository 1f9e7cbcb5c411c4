/* The locks of npm, Yarn and pnpm. */
#include "netpolicy/lock/load.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/lock/tree.h"

#include <ctype.h>
#include <stdlib.h>

/* package-lock.json. */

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

/* npm sends what the lock resolves at the public registry to the configured one. */
static bool read_place(struct npm_lock *lock, const char *name, const struct node *place,
                       struct error *error)
{
    const char *resolved = tree_text(place, "resolved");
    const char *version = tree_text(place, "version");
    AUTO_FREE char *alias = text_starts(version, "npm:") ? xstrdup(version + strlen("npm:")) : NULL;
    char *at = alias ? strrchr(alias, '@') : NULL;
    if (at) {
        *at = '\0';
        name = alias;
        version = at + 1;
    }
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
    for (size_t i = 0; map->kind == NODE_MAP && i < map->count; i += 2) {
        const char *name = NULL, *given = tree_text(&map->items[i + 1], "name");
        for (const char *at = map->items[i].text; (at = strstr(at, folder));)
            name = at += strlen(folder);
        if (name && !read_place(lock, *given ? given : name, &map->items[i + 1], error))
            return false;
    }
    return true;
}

bool lock_read_npm(struct reading *reading, struct buffer *text, struct error *error)
{
    AUTO_TREE struct tree tree = {0};
    if (!tree_parse_json(&tree, reading->file, buffer_text(text), error))
        return false;
    if (!node_get(&tree.root, "lockfileVersion"))
        return fail_at(error, &tree.root,
                       "this JSON is not a package-lock.json. For another client, have "
                       "`egress learn --lock` write a list of URLs");
    const struct node *packages = node_get(&tree.root, "packages");
    struct npm_lock lock = {reading, .asks_index = !packages};
    bool read = packages ? read_packages(&lock, packages, error)
                         : read_dependencies(&lock, &tree.root, error);
    map_free(&lock.places, free);
    reading_add_urls(reading, &tree.root);
    reading_begin_registries(reading, "npm");
    return read;
}

/* The yarn.lock of Yarn 1, which fetches each URL as it is written. */

bool lock_read_yarn(struct reading *reading, struct buffer *text, struct error *error)
{
    char *rest = buffer_text(text), *line, *words;
    for (size_t number = 1; (line = lock_next_line(&rest)); number++) {
        bool indented = isblank((uint8_t)*line), has_colon = strchr(line, ':');
        const char *word = strtok_r(line, " \t\"", &words);
        if (word && *word != '#' && !indented && !has_colon)
            return fail(error, "%s:%zu: this is no entry of a yarn.lock. Run yarn install",
                        reading->file, number);
        for (; word && *word != '#'; word = strtok_r(NULL, " \t\"", &words))
            reading_add_url(reading, (struct mention){.url = word});
    }
    return true;
}

/* pnpm-lock.yaml, and the yarn.lock of later Yarns. */

/* The key is NAME@VERSION(PEERS), perhaps after a slash, or before version 6 /NAME/VERSION_PEERS.
 */
static bool read_pnpm_package(struct reading *reading, const struct node *key,
                              const struct node *entry, struct error *error)
{
    AUTO_FREE char *name = xstrndup(key->text, strcspn(key->text, "("));
    char *start = name + (*name == '/');
    char *end = *start == '@' ? strchrnul(start, '/') : start;
    end += *end ? 1 + strcspn(end + 1, "@/") : 0;
    if (!*end || !isdigit((uint8_t)end[1]))
        return true;
    *end++ = '\0';
    end[strcspn(end, "_")] = '\0';
    const char *tarball = tree_text(node_get(entry, "resolution"), "tarball");
    return reading_add_url(reading, (struct mention){.url = tarball}) ||
           reading_add_package(reading, (struct package){"npm", start, end, .needs_index = true},
                               error) ||
           fail_place(error, key);
}

/* The resolution is NAME@npm:VERSION, perhaps with ::__archiveUrl=URL, or else NAME@URL. */
static bool read_yarn_package(struct reading *reading, const struct node *key,
                              const struct node *entry, struct error *error)
{
    static const char archive[] = "__archiveUrl=";
    AUTO_FREE char *name = xstrdup(tree_text(entry, "resolution"));
    char *source = *name ? strchr(name + 1, '@') : NULL;
    if (!source)
        return true;
    *source++ = '\0';
    if (!text_starts(source, "npm:")) {
        reading_add_url(reading,
                        (struct mention){source, .repository = strstr(source, "#commit=")});
        return true;
    }
    const char *escaped = strstr(source, archive);
    escaped = escaped ? escaped + strlen(archive) : "";
    AUTO_FREE char *url = url_unescape(escaped, strcspn(escaped, "&"));
    char *version = source + strlen("npm:");
    version[strcspn(version, ":")] = '\0';
    return reading_add_url(reading, (struct mention){.url = url}) ||
           reading_add_package(reading, (struct package){"npm", name, version, .needs_index = true},
                               error) ||
           fail_place(error, key);
}

static bool read_document(struct reading *reading, const struct node *root, struct error *error)
{
    bool yarn = node_get(root, "__metadata");
    const struct node *packages = yarn ? root : node_get(root, "packages");
    if (!yarn && !node_get(root, "lockfileVersion"))
        return fail_at(error, root,
                       "this YAML is no lock of pnpm's or Yarn's. For another client, have "
                       "`egress learn --lock` write a list of URLs");
    for (size_t i = 0; packages && packages->kind == NODE_MAP && i < packages->count; i += 2)
        if (!(yarn ? read_yarn_package : read_pnpm_package)(reading, &packages->items[i],
                                                            &packages->items[i + 1], error))
            return false;
    reading_add_urls(reading, root);
    reading_begin_registries(reading, "npm");
    return true;
}

bool lock_read_yaml(struct reading *reading, struct buffer *text, struct error *error)
{
    AUTO_NODE struct node documents = {0};
    if (!document_parse_foreign(&documents, reading->file, text->data, text->length, NULL, error))
        return false;
    for (size_t i = 0; i < documents.count; i++)
        if (!read_document(reading, &documents.items[i], error))
            return false;
    return true;
}
