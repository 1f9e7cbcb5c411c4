/* The locks of npm, Yarn and pnpm. */
#include "netpolicy/lock/load.h"

#include "base/json.h"
#include "base/net/url.h"
#include "base/text.h"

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

static void add_other_urls(struct reading *reading, json_t *value)
{
    const char *key;
    json_t *item;
    size_t i;
    if (json_is_string(value))
        reading_add_url(reading, (struct mention){.url = json_string_value(value)});
    json_array_foreach (value, i, item)
        add_other_urls(reading, item);
    json_object_foreach (value, key, item)
        if (!text_equal(key, "resolved"))
            add_other_urls(reading, item);
}

/* npm sends what the lock resolves at the public registry to the configured one. */
static bool read_place(struct npm_lock *lock, const char *name, const json_t *place,
                       struct error *error)
{
    const char *resolved = json_get_text(place, "resolved");
    const char *version = json_get_text(place, "version");
    AUTO_FREE char *alias = text_starts(version, "npm:") ? xstrdup(version + strlen("npm:")) : NULL;
    char *at = alias ? strrchr(alias, '@') : NULL;
    if (at) {
        *at = '\0';
        name = alias;
        version = at + 1;
    }
    uint32_t times = count_place(lock, name, version);
    bool taken = reading_add_url(lock->reading, (struct mention){resolved, .times = times});
    bool bundled = json_is_true(json_object_get(place, "inBundle")) ||
                   json_is_true(json_object_get(place, "bundled"));
    if ((taken && !lock->asks_index) || bundled || !isdigit((uint8_t)*version) ||
        (*resolved && !text_starts(resolved, "http")))
        return true;
    struct package package = {"npm", name, version, lock->asks_index || !*resolved, times};
    return reading_add_package(lock->reading, package, error);
}

/* Version 1 nests them. */
static bool read_dependencies(struct npm_lock *lock, const json_t *parent, struct error *error)
{
    const char *name;
    const json_t *place;
    json_object_foreach (json_object_get(parent, "dependencies"), name, place)
        if (!read_place(lock, name, place, error) || !read_dependencies(lock, place, error))
            return false;
    return true;
}

static bool read_packages(struct npm_lock *lock, json_t *packages, struct error *error)
{
    static const char folder[] = "node_modules/";
    const char *path;
    const json_t *place;
    json_object_foreach (packages, path, place) {
        const char *name = NULL, *given = json_get_text(place, "name");
        for (const char *at = path; (at = strstr(at, folder));)
            name = at += strlen(folder);
        if (name && !read_place(lock, *given ? given : name, place, error))
            return false;
    }
    return true;
}

bool lock_read_npm(struct reading *reading, struct buffer *text, struct error *error)
{
    json_error_t fault;
    AUTO_JSON json_t *document = json_loads(buffer_text(text), 0, &fault);
    if (!document)
        return fail(error, "%s:%d: invalid JSON: %s. Make the lock again", reading->file,
                    fault.line, fault.text);
    if (!json_object_get(document, "lockfileVersion"))
        return fail(error,
                    "%s:1: this JSON is not a package-lock.json. For another client, have "
                    "`egress learn --lock` write a list of URLs",
                    reading->file);
    json_t *packages = json_object_get(document, "packages");
    struct npm_lock lock = {reading, .asks_index = !packages};
    bool read = packages ? read_packages(&lock, packages, error)
                         : read_dependencies(&lock, document, error);
    map_free(&lock.places, free);
    add_other_urls(reading, document);
    reading_begin_registries(reading, "npm");
    return read || fail_context(error, "%s", reading->file);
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

static const char *text_in(const struct node *map, const char *key)
{
    const struct node *value = map ? node_get(map, key) : NULL;
    return value && value->text ? value->text : "";
}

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
    const char *tarball = text_in(node_get(entry, "resolution"), "tarball");
    return reading_add_url(reading, (struct mention){.url = tarball}) ||
           reading_add_package(reading, (struct package){"npm", start, end, .needs_index = true}, error) ||
           fail_place(error, key);
}

/* The resolution is NAME@npm:VERSION, perhaps with ::__archiveUrl=URL, or else NAME@URL. */
static bool read_yarn_package(struct reading *reading, const struct node *key,
                              const struct node *entry, struct error *error)
{
    static const char archive[] = "__archiveUrl=";
    AUTO_FREE char *name = xstrdup(text_in(entry, "resolution"));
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
           reading_add_package(reading, (struct package){"npm", name, version, .needs_index = true}, error) ||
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
