#include "egress/runners/cni/delegate.h"

#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PLUGIN_MS = 180000,
    OUTPUT_MAX = 16 << 20
};

const char *const delegate_versions[] = {"0.3.0", "0.3.1", "0.4.0", "1.0.0", NULL};

static bool is_ours(const json_t *list)
{
    const json_t *plugin;
    size_t i;
    json_array_foreach (json_object_get(list, "plugins"), i, plugin)
        if (json_has_text(plugin, "type", "egress-canary-cni"))
            return true;
    return false;
}

void delegate_list_files(const char *folder, struct strings *paths)
{
    AUTO_FREE char *pattern = xformat("%s/*", folder);
    glob_t found = {0};
    glob(pattern, GLOB_PERIOD | GLOB_MARK, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (text_ends(path, ".conflist") || text_ends(path, ".conf") || text_ends(path, ".json"))
            strings_add(paths, path);
    }
    globfree(&found);
}

static json_t *as_list(json_t *config)
{
    if (json_object_get(config, "plugins"))
        return json_incref(config);
    return json_pack("{ss ss s[O]}", "cniVersion", json_get_text(config, "cniVersion"), "name",
                     json_get_text(config, "name"), "plugins", config);
}

bool delegate_find(const char *folder, json_t **list, struct error *error)
{
    AUTO_STRINGS struct strings paths = {0};
    delegate_list_files(folder, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_JSON json_t *config = NULL;
        if (!json_read_file(paths.items[i], &config, error))
            return false;
        AUTO_JSON json_t *found = as_list(config);
        if (!is_ours(found)) {
            *list = json_incref(found);
            return true;
        }
    }
    return fail(error, "%s has no other network configuration. Install the cluster's own plugin",
                folder);
}

void delegate_convert(json_t *result, const char *version)
{
    json_t *entry;
    size_t i;
    json_put_text(result, "cniVersion", version);
    json_array_foreach (json_object_get(result, "ips"), i, entry) {
        if (text_starts(version, "0."))
            json_put_text(entry, "version",
                          strchr(json_get_text(entry, "address"), ':') ? "6" : "4");
        else
            json_object_del(entry, "version");
    }
}

/* The latest that both the list and this plugin support: section 1, "Version considerations". */
static const char *choose_version(const json_t *list)
{
    const char *own = json_get_text(list, "cniVersion"), *chosen = own;
    for (const char *const *version = delegate_versions; *version; version++) {
        const json_t *listed;
        size_t i;
        chosen = text_equal(*version, own) ? own : chosen;
        json_array_foreach (json_object_get(list, "cniVersions"), i, listed)
            if (json_is_string(listed) && text_equal(json_string_value(listed), *version))
                chosen = *version;
    }
    return chosen;
}

static json_t *configure(const json_t *list, const json_t *plugin, const json_t *request,
                         const json_t *previous)
{
    json_t *config = json_deep_copy(plugin), *offered = json_object(), *wanted;
    const char *version = choose_version(list), *name;
    json_put_text(config, "name", json_get_text(list, "name"));
    json_put_text(config, "cniVersion", version);
    json_object_foreach (json_object_get(plugin, "capabilities"), name, wanted)
        if (json_is_true(wanted))
            json_object_set(offered, name,
                            json_object_get(json_object_get(request, "runtimeConfig"), name));
    if (json_object_size(offered))
        json_object_set(config, "runtimeConfig", offered);
    json_decref(offered);
    if (previous) {
        json_t *copy = json_deep_copy(previous);
        delegate_convert(copy, version);
        json_object_set_new(config, "prevResult", copy);
    }
    return config;
}

static bool find_plugin(const char *type, struct strings *argv, struct error *error)
{
    const char *path = getenv("CNI_PATH");
    AUTO_FREE char *folders = xstrdup(path ? path : "");
    char *rest = folders;
    for (const char *folder; *type && !strchr(type, '/') && (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = xformat("%s/%s", folder, type);
        if (*folder && access(candidate, X_OK) == 0) {
            strings_add(argv, candidate);
            return true;
        }
    }
    return fail(error, "the plugin \"%s\" is not in CNI_PATH. Install it", type);
}

static bool run_plugin(const json_t *config, const struct strings *environment, json_t **printed,
                       struct error *error)
{
    const char *type = json_get_text(config, "type");
    AUTO_STRINGS struct strings argv = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int input = -1;
    AUTO_CLOSE int output = -1;
    pid_t pid;
    json_write(config, JSON_COMPACT, &text);
    if (!find_plugin(type, &argv, error) ||
        !file_in_memory(text.data, text.length, &input, error) ||
        !file_in_memory("", 0, &output, error) ||
        !process_start(&(struct command){&argv, environment->items, input, output, COMMAND_INHERIT,
                                         NULL, NULL},
                       &pid, error))
        return false;
    if (!process_await(pid, PLUGIN_MS)) {
        process_kill(&pid);
        return fail(error, "the plugin %s did not finish", type);
    }
    bool worked = process_wait(pid) == 0;
    text.length = 0;
    if (!fd_read_from_start(output, &text, OUTPUT_MAX) || !json_parse(&text, printed, error))
        *printed = NULL;
    return worked || fail(error, "the plugin %s failed: %s %s", type,
                          json_get_text(*printed, "msg"), json_get_text(*printed, "details"));
}

bool delegate_run(const json_t *list, const char *command, const json_t *request, const char *netns,
                  json_t **result, struct error *error)
{
    const json_t *plugins = json_object_get(list, "plugins");
    bool adding = text_equal(command, "ADD"), deleting = text_equal(command, "DEL");
    if (!adding && !deleting && json_is_true(json_object_get(list, "disableCheck")))
        return true;
    AUTO_JSON json_t *previous =
        adding ? NULL : json_incref(json_object_get(request, "prevResult"));
    AUTO_STRINGS struct strings environment = {0};
    strings_add_all(&environment, (const char *const *)environ);
    strings_set_variable(&environment, "CNI_COMMAND", command);
    if (netns)
        strings_set_variable(&environment, "CNI_NETNS", netns);
    for (size_t i = 0, count = json_array_size(plugins); i < count; i++) {
        AUTO_JSON json_t *config = configure(
            list, json_array_get(plugins, deleting ? count - 1 - i : i), request, previous);
        AUTO_JSON json_t *printed = NULL;
        if (!run_plugin(config, &environment, &printed, error))
            return false;
        if (adding) {
            json_decref(previous);
            previous = json_incref(printed);
        }
    }
    if (!adding)
        return true;
    if (!json_is_object(previous))
        return fail(error, "the network %s gave no result", json_get_text(list, "name"));
    delegate_convert(previous, json_get_text(request, "cniVersion"));
    *result = json_incref(previous);
    return true;
}
