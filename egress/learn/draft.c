#include "egress/learn/requirements.h"

#include "base/text.h"
#include "netpolicy/parse/encoding.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/path.h"
#include "netpolicy/presets/preset.h"

#include <string.h>

enum {
    PATHS_LISTED = 8
};

static bool covers_paths(const struct strings *patterns, const struct strings *seen,
                         bool (*matches)(const struct strings *patterns, const char *path))
{
    for (size_t i = 0; patterns->count && i < seen->count; i++) {
        const char *path = seen->items[i];
        AUTO_FREE char *normal = path[0] == '/' ? path_normalise(path, strlen(path)) : NULL;
        if (!normal || !matches(patterns, normal))
            return false;
    }
    return true;
}

/* A lock takes the place of a grammar and of the keys of queries. */
static bool covers_downloads(const struct rule *rule, const struct rule *wanted, bool locked)
{
    if (!rule_has_protocols_of(rule, wanted))
        return false;
    for (size_t i = 0; !locked && i < wanted->query.count; i++)
        if (!choices_name(&rule->query, wanted->query.items[i]))
            return false;
    return locked || covers_paths(&rule->grammar, &wanted->grammar, path_in_grammar);
}

enum fit {
    FIT_NONE,
    FIT_NAMES, /* the preset names the host and its paths */
    FIT_GRANTS /* and it allows all that is required of them */
};

static enum fit fit_of(const struct policy *preset, const struct requirement *requirement,
                       bool locked)
{
    const struct rule *wanted = requirement->rule;
    struct target target = requirement->target;
    /* A plain `write` rule takes the place of a preset's. */
    bool grants = wanted->access == ACCESS_READ && !requirement->writes;
    for (size_t i = 0; i == 0 || i < wanted->port_count; i++) {
        target.port = wanted->port_count ? wanted->ports[i] : 0;
        struct decision decision = policy_decide(preset, &target);
        if (decision.reason != REASON_ALLOWED || decision.rule->access != ACCESS_READ ||
            (decision.rule->paths.count && !wanted->paths.count) ||
            !covers_paths(&decision.rule->paths, &wanted->paths, path_matches))
            return FIT_NONE;
        grants &= covers_downloads(decision.rule, wanted, locked);
    }
    return grants ? FIT_GRANTS : FIT_NAMES;
}

static bool is_plain(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/";
    return *text && *text != '-' && !text[strspn(text, plain)] && strcasecmp(text, "null") != 0;
}

/* Anything else is written as a JSON string, which is YAML too. */
static void write_text(const char *text, struct buffer *out)
{
    AUTO_JSON json_t *string = json_string(text);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    buffer_add_text(out, is_plain(text) ? text : quoted);
}

static void write_list(const char *key, const struct strings *list, struct buffer *out)
{
    for (size_t i = 0; i < list->count; i++) {
        buffer_format(out, i ? ", %.0s" : "    %s: [", key);
        write_text(list->items[i], out);
    }
    buffer_add_text(out, list->count ? "]\n" : "");
}

static void write_lock_key(const char *lock, struct buffer *out)
{
    AUTO_STRINGS struct strings files = {0};
    strings_add(&files, lock);
    write_list("lock", &files, out);
}

static void write_presets(const struct requirements *requirements, bool *granted,
                          struct buffer *out)
{
    AUTO_STRINGS struct strings names = {0};
    presets_list(&names);
    for (size_t i = 0; i < names.count; i++) {
        struct policy preset;
        bool loaded = preset_load(&preset, names.items[i]), used = false;
        for (size_t j = 0; loaded && j < requirements->count; j++) {
            enum fit fit =
                granted[j] ? FIT_NONE : fit_of(&preset, requirements->all[j], requirements->lock);
            granted[j] |= fit == FIT_GRANTS;
            /* A preset's variables are what lead the workload to the host at all. */
            used |= fit == FIT_GRANTS || (fit == FIT_NAMES && preset.variables.count);
        }
        if (used) {
            buffer_format(out, "  - preset: %s\n", names.items[i]);
            write_lock_key(requirements->lock, out);
        }
        policy_free(&preset);
    }
}

/* The paths themselves if they are few, or else the folder that holds them all; or none. */
static void choose_paths(const struct strings *seen, struct strings *chosen)
{
    size_t common = SIZE_MAX;
    bool few = seen->count <= PATHS_LISTED;
    for (size_t i = 0; i < seen->count; i++) {
        const char *path = seen->items[i];
        AUTO_FREE char *normal = path[0] == '/' ? path_normalise(path, strlen(path)) : NULL;
        size_t same = 0;
        /* The log cuts a long path short. */
        if (!normal || !text_equal(normal, path) || strpbrk(path, "*\\") ||
            strlen(path) >= READ_PATH_MAX)
            return;
        few &= path_can_be_listed(path);
        while (path[same] && path[same] == seen->items[0][same])
            same++;
        common = size_min(common, same);
    }
    const char *slash = few ? NULL : memrchr(seen->items[0], '/', common);
    if (few)
        strings_add_all(chosen, (const char *const *)seen->items);
    else if (slash != seen->items[0])
        strings_adopt(chosen, xformat("%.*s/**", (int)(slash - seen->items[0]), seen->items[0]));
    /* A path that servers read in two ways does not match even itself. */
    for (size_t i = 0; chosen->count && i < seen->count; i++)
        if (!path_can_be_listed(chosen->items[0]) || !path_matches(chosen, seen->items[i]))
            strings_free(chosen);
}

/* A policy's methods are upper case, whatever it says. */
static bool can_list_methods(const struct strings *seen)
{
    for (size_t i = 0; i < seen->count; i++)
        if (!method_can_be_listed(seen->items[i]) ||
            strpbrk(seen->items[i], "abcdefghijklmnopqrstuvwxyz"))
            return false;
    return true;
}

static void write_start(const struct requirement *requirement, enum access access,
                        struct buffer *out)
{
    const struct rule *rule = requirement->rule;
    bool named = target_is_name(&requirement->target);
    buffer_format(out, "  - %s: ", named ? "host" : "cidr");
    write_text(named ? requirement->target.name.text
                     : address_format(&requirement->target.address).text,
               out);
    buffer_format(out, "\n    access: %s\n", access_name(access));
    for (size_t i = 0; i < rule->port_count; i++)
        buffer_format(out, "%s%u", i ? ", " : "    ports: [", rule->ports[i]);
    buffer_add_text(
        out, rule->port_count
                 ? "]\n"
                 : "    # Only its name was asked for, so the port and the access are a guess.\n");
    if (access == ACCESS_WRITE)
        write_list("srv", &rule->services, out);
    if (access == ACCESS_WRITE && requirement->credential)
        buffer_add_text(out, "    # It sent a credential of its own. Under `credential:` the "
                             "workload would not hold it.\n");
}

static void write_reads(const struct requirement *requirement, const char *lock, struct buffer *out)
{
    const struct rule *rule = requirement->rule;
    AUTO_STRINGS struct strings protocols = {0};
    write_start(requirement, rule->access, out);
    if (!lock || rule->access != ACCESS_READ)
        write_list("srv", &rule->services, out);
    else if (rule->services.count)
        buffer_add_text(out, "    # It asked for SRV records too, which need `srv` and no lock.\n");
    if (rule->access == ACCESS_TUNNEL)
        buffer_add_text(out, "    # Its requests were not read. Try access: read under --audit.\n");
    if (rule->access != ACCESS_READ)
        return;
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
        if (rule->protocols[protocol])
            strings_add(&protocols, protocol_names[protocol]);
    write_list("protocol", &protocols, out);
    if (!lock)
        write_list("query", &rule->query, out);
    write_lock_key(lock, out);
}

/* Each repository's rule takes all of its requests, whatever else the host has. */
static void write_pushes(const struct requirement *requirement, struct buffer *out)
{
    const struct rule *rule = requirement->pushes;
    write_start(requirement, ACCESS_WRITE, out);
    buffer_add_text(out, "    protocol: git-push\n");
    write_list("paths", &rule->paths, out);
    write_list("refs", &rule->refs, out);
    if (!rule->refs.count)
        buffer_add_text(out, "    refs: [refs/heads/none] # it pushed no ref\n");
    if (rule->deletes_refs)
        buffer_add_text(out, "    delete: true\n");
}

static void list_written_paths(const struct requirement *requirement, struct strings *paths)
{
    const struct strings *seen = &requirement->writes->paths;
    for (size_t i = 0; i < seen->count; i++) {
        const char *path = seen->items[i];
        AUTO_FREE char *normal = *path == '/' ? path_normalise(path, strlen(path)) : NULL;
        if (!requirement->pushes || !normal || !path_matches(&requirement->pushes->paths, normal))
            strings_add(paths, path);
    }
}

/* Gives whether the rule that it wrote leaves room for one for downloads. */
static bool write_writes(const struct requirement *requirement, struct buffer *out)
{
    const struct strings *methods = &requirement->writes->methods;
    AUTO_STRINGS struct strings seen = {0}, chosen = {0};
    list_written_paths(requirement, &seen);
    if (seen.count == 0)
        return true;
    choose_paths(&seen, &chosen);
    write_start(requirement, ACCESS_WRITE, out);
    if (can_list_methods(methods))
        write_list("methods", methods, out);
    write_list("paths", &chosen, out);
    return chosen.count || can_list_methods(methods);
}

static void write_rules(const struct requirement *requirement, bool granted, const char *lock,
                        struct buffer *out)
{
    AUTO_BUFFER struct buffer writes = {0};
    bool has_room = !requirement->writes || write_writes(requirement, &writes);
    bool only_writes =
        (requirement->writes || requirement->pushes) && !requirement->rule->paths.count;
    if (!granted && has_room && !only_writes)
        write_reads(requirement, lock, out);
    buffer_move(out, &writes, writes.length);
    if (requirement->pushes)
        write_pushes(requirement, out);
}

static void write_given(const json_t *entries, struct buffer *out)
{
    const json_t *entry;
    size_t i;
    json_array_foreach (entries, i, entry) {
        AUTO_FREE char *line = json_dumps(entry, JSON_ENCODE_ANY);
        buffer_format(out, "  - %s\n", line);
    }
}

/* A connection to another port explains the lookup that came before it. */
static bool is_only_its_lookup(const struct requirements *requirements,
                               const struct requirement *requirement)
{
    AUTO_FREE char *other = xformat("%stcp", requirement->key);
    return requirement->rule->port_count == 0 && !requirement->rule->services.count &&
           map_get(&requirements->by_key, other);
}

void draft_write_lock(const struct requirements *requirements, struct buffer *out)
{
    for (size_t i = 0; i < requirements->urls.count; i++) {
        struct lock_entry *entry = &requirements->urls.entries[i];
        struct target host;
        if (!lock_host_of(entry->url, &host))
            continue;
        const struct requirement *requirement = requirements_find(requirements, host);
        if (!requirement || requirement->rule->paths.count)
            lock_format(&(struct lock){entry, 1}, out);
    }
}

void draft_write(const struct requirements *requirements, json_t *given, struct buffer *out)
{
    static const char *const lists[] = {"deny", "inbound", "accept"};
    static const char *const maps[] = {"pinned", "sandbox"};
    AUTO_FREE bool *granted = xalloc(requirements->count + 1);
    AUTO_BUFFER struct buffer rules = {0};
    for (size_t i = 0; i < requirements->count; i++)
        granted[i] = is_only_its_lookup(requirements, requirements->all[i]);
    write_given(json_object_get(given, "allow"), &rules);
    write_presets(requirements, granted, &rules);
    for (size_t i = 0; i < requirements->count; i++)
        write_rules(requirements->all[i], granted[i], requirements->lock, &rules);
    buffer_format(out, "version: 1\nallow:%s%s", rules.length ? "\n" : " []\n",
                  buffer_text(&rules));
    for (size_t i = 0; i < COUNT(lists); i++) {
        const json_t *entries = json_object_get(given, lists[i]);
        if (json_array_size(entries))
            buffer_format(out, "%s:\n", lists[i]);
        write_given(entries, out);
    }
    for (size_t i = 0; i < COUNT(maps); i++) {
        AUTO_FREE char *map = json_dumps(json_object_get(given, maps[i]), 0);
        if (map)
            buffer_format(out, "%s: %s\n", maps[i], map);
    }
    for (size_t i = 0; i < requirements->comments.count; i++)
        buffer_format(out, "%s# %s\n", i ? "" : "\n", requirements->comments.items[i]);
    encoding_escape_for_yaml(out);
}
