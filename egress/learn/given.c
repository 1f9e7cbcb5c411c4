#include "egress/learn/given.h"

#include "base/os/file.h"
#include "base/text.h"
#include "netpolicy/export.h"

#include <stdlib.h>
#include <sys/stat.h>

void given_read(struct given *given, const struct policy_source *source)
{
    for (size_t i = 0; i < source->files.count; i++) {
        AUTO_BUFFER struct buffer text = {0};
        const char *path = source->files.items[i];
        struct node *file = APPEND(given->files, given->file_count);
        struct stat status;
        struct error ignored;
        if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
            !policy_file_read(path, &text, &ignored) ||
            !document_parse(file, path, text.data, text.length, NULL, &ignored)) {
            node_free(file);
            given->file_count--;
        }
    }
}

void given_free(struct given *given)
{
    while (given->file_count)
        node_free(&given->files[--given->file_count]);
    free(given->files);
}

/* Whether the entry that the rule came from can be copied as it was written. */
static bool has_entry_of(const struct given *given, const struct rule *rule)
{
    for (size_t i = 0; i < given->file_count; i++)
        if (given->files[i].file && text_starts(rule->origin, given->files[i].file))
            return true;
    return text_starts(rule->origin, "--");
}

/* The folder that a file is really in, with a last slash. A .. starts from there. */
static char *find_folder(const char *path)
{
    AUTO_FREE char *whole = path_absolute(path);
    AUTO_FREE char *parent = path_parent(whole);
    AUTO_FREE char *real = realpath(parent, NULL);
    const char *folder = real ? real : parent;
    return xformat("%s%s", folder, text_ends(folder, "/") ? "" : "/");
}

/* A relative path stays relative, so that both files can move to another checkout. */
char *given_path(const struct given *given, const char *path)
{
    AUTO_FREE char *from = find_folder(given->out);
    AUTO_FREE char *to = find_folder(path);
    AUTO_BUFFER struct buffer way = {0};
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    if (path[0] == '/' && from[shared])
        return xstrdup(path);
    for (const char *slash = from + shared; (slash = strchr(slash, '/')); slash++)
        buffer_add_text(&way, "../");
    buffer_format(&way, "%s%s", to + shared, basename(path));
    return xformat("%s%s", *buffer_text(&way) == '~' ? "./" : "", buffer_text(&way));
}

static void add_lock(const struct given *given, const char *path, json_t *entry)
{
    AUTO_FREE char *written = given_path(given, path);
    json_add_text(json_ensure(entry, "lock", json_array), written);
}

static void name_locks(const struct given *given, const struct strings *files, bool reads,
                       json_t *entry)
{
    json_object_del(entry, "lock");
    for (size_t i = 0; i < files->count; i++)
        add_lock(given, files->items[i], entry);
    if (!given->lock || !reads)
        return;
    add_lock(given, given->lock, entry);
    /* The lock has the queries, and free values would leave the rule open. */
    json_object_del(entry, "query");
}

static json_t *export_node(const struct node *node)
{
    if (node->kind == NODE_EMPTY || node->kind == NODE_TEXT)
        return node->text ? json_string(node->text) : json_null();
    json_t *items = node->kind == NODE_MAP ? json_object() : json_array();
    for (size_t i = 0; node->kind == NODE_LIST && i < node->count; i++)
        json_array_append_new(items, export_node(&node->items[i]));
    for (size_t i = 0; node->kind == NODE_MAP && i < node->count; i += 2)
        json_object_set_new(items, node->items[i].text, export_node(&node->items[i + 1]));
    return items;
}

static json_t *export_preset(const struct given *given, const struct node *entry)
{
    const struct node *lock = node_get(entry, "lock"), *access = node_get(entry, "access");
    AUTO_STRINGS struct strings files = {0};
    json_t *exported = export_node(entry);
    if (lock && lock->text)
        strings_adopt(&files, path_beside(entry->file, lock->text));
    for (size_t i = 0; lock && i < lock->count; i++)
        strings_adopt(&files, path_beside(entry->file, lock->items[i].text));
    name_locks(given, &files, !access || strcasecmp(access->text, "read") == 0, exported);
    return exported;
}

/* A preset is more than its rules: it has variables, and it turns a lock's packages into URLs. */
static void add_presets(const struct given *given, const struct policy_source *source,
                        json_t *allow)
{
    for (size_t file = 0; file < given->file_count; file++) {
        const struct node *entries = node_get(&given->files[file], "allow");
        for (size_t i = 0; entries && i < entries->count; i++) {
            const struct node *entry = &entries->items[i];
            if (node_get(entry, "preset") && !node_get(entry, "host") && !node_get(entry, "cidr"))
                json_array_append_new(allow, export_preset(given, entry));
        }
    }
    for (size_t i = 0; i < source->presets.count; i++) {
        json_t *entry = json_pack("{ss}", "preset", source->presets.items[i]);
        name_locks(given, &(struct strings){0}, true, entry);
        json_array_append_new(allow, entry);
    }
}

static void add_sandbox_keys(const struct sandbox_keys *keys, json_t *document)
{
    const struct {
        const char *key;
        const struct strings *list;
    } lists[] = {{"ro", &keys->read_only},
                 {"rw", &keys->writable},
                 {"hide", &keys->hidden},
                 {"env", &keys->variables}};
    for (size_t i = 0; i < COUNT(lists); i++)
        for (size_t j = 0; j < lists[i].list->count; j++)
            json_add_text(json_ensure(json_ensure(document, "sandbox", json_object), lists[i].key,
                                      json_array),
                          lists[i].list->items[j]);
    if (keys->tools)
        json_object_set_new(json_ensure(document, "sandbox", json_object), "tools", json_true());
}

static bool has_usual_ranges(const struct policy *policy)
{
    struct policy usual;
    policy_init(&usual);
    for (enum family family = IPV4; family < FAMILIES; family++)
        if (!cidr_covers(&usual.pinned[family], &policy->pinned[family]) ||
            !cidr_covers(&policy->pinned[family], &usual.pinned[family]))
            return false;
    return true;
}

json_t *given_export(const struct given *given, const struct policy_source *source,
                     const struct policy *policy)
{
    json_t *document = policy_document(policy, NULL), *allow = json_object_get(document, "allow");
    for (size_t i = policy->rule_count; i-- > 0;) {
        const struct rule *rule = policy->rules[i];
        json_t *entry = json_array_get(allow, i);
        if (rule->learns || (rule->from_preset && has_entry_of(given, rule))) {
            json_array_remove(allow, i);
            continue;
        }
        json_put_text(entry, "preset", rule->from_preset ? NULL : rule->preset);
        name_locks(given, &rule->lock_files, rule->access == ACCESS_READ, entry);
    }
    add_presets(given, source, allow);
    add_sandbox_keys(&policy->sandbox, document);
    if (has_usual_ranges(policy))
        json_object_del(document, "pinned");
    return document;
}
