/* npm's registries, and Yarn's. */
#include "netpolicy/presets/configured.h"

#include "base/text.h"

#include <stdlib.h>

/* The first value that is found for each key wins, as it does for npm. */
static void add_registry(struct configured *configured, struct strings *keys, const char *key,
                         const char *url, const char *place)
{
    if (strings_contain(keys, key))
        return;
    AUTO_FREE char *clean = configured_add_url(configured, url, place);
    if (!clean)
        return;
    strings_add(keys, key);
    strings_adopt(&configured->variables, xformat("npm_config_%s=%s", key, clean));
}

static void read_npmrc(struct configured *configured, struct strings *keys, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    char *rest = path && configured_read(path, &text) ? buffer_text(&text) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *before = strsep(&line, "=");
        const char *key = configured_next_word(&before), *url = configured_next_word(&line);
        if (key && url &&
            (text_equal(key, "registry") || (key[0] == '@' && text_ends(key, ":registry"))))
            add_registry(configured, keys, key, url, path);
    }
}

/* npm knows its own default, and where its global file is. */
static void ask_npm(struct configured *configured, struct strings *keys)
{
    static const char *const argv[] = {"npm",
                                       "config",
                                       "get",
                                       "registry",
                                       "--userconfig=/dev/null",
                                       "--logs-max=0",
                                       "--cache=/dev/null",
                                       "--no-update-notifier",
                                       NULL};
    AUTO_BUFFER struct buffer said = {0};
    char *rest = configured_ask(argv, NULL, &said) ? buffer_text(&said) : NULL;
    const char *url = configured_next_word(&rest);
    if (url)
        add_registry(configured, keys, "registry", url, "npm config get registry");
}

/* The URL after a key at the start of a line, in the file of Yarn 1 or of later ones. */
static char *read_yarnrc(struct configured *configured, const char *name, const char *key)
{
    AUTO_FREE char *path = NULL;
    AUTO_BUFFER struct buffer text = {0};
    char *rest = configured_read_in_home(name, &path, &text) ? buffer_text(&text) : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *word = *line == ' ' ? NULL : configured_next_word(&line);
        const char *url = configured_next_word(&line);
        if (word && url && text_equal(word, key))
            return configured_add_url(configured, url, path);
    }
    return NULL;
}

static char *find_yarn_setting(struct configured *configured)
{
    static const char *const variables[] = {"YARN_NPM_REGISTRY_SERVER", "YARN_REGISTRY"};
    char *url = NULL;
    for (size_t i = 0; !url && !getenv("npm_lifecycle_event") && i < COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        url = value ? configured_add_url(configured, value, variables[i]) : NULL;
    }
    url = url ? url : read_yarnrc(configured, ".yarnrc.yml", "npmRegistryServer:");
    return url ? url : read_yarnrc(configured, ".yarnrc", "registry");
}

/* Yarn has a name of its own for the public registry, and Yarn 1 writes that in its locks. Each
 * kind of Yarn knows one of these keys. Corepack must not fetch a Yarn to answer. */
static char *ask_yarn(struct configured *configured)
{
    static const char *const keys[] = {"registry", "npmRegistryServer"};
    AUTO_FREE char *home = xformat("HOME=%s", getenv("HOME") ? getenv("HOME") : "/");
    const char *const variables[] = {home, "COREPACK_ENABLE_NETWORK=0", "YARN_IGNORE_PATH=1", NULL};
    char *url = NULL;
    for (size_t i = 0; !url && i < COUNT(keys); i++) {
        AUTO_BUFFER struct buffer said = {0};
        const char *const argv[] = {"yarn", "config", "get", keys[i], NULL};
        char *rest = configured_ask(argv, variables, &said) ? buffer_text(&said) : NULL;
        for (const char *line; !url && (line = strsep(&rest, "\r\n"));)
            url = configured_add_url(configured, line, "yarn config get");
    }
    return url;
}

/* Yarn and Corepack do not read npm's settings. An operator who has a mirror for npm did not ask
 * for Yarn's own default. */
static void direct_yarn(struct configured *configured, bool has_mirror)
{
    static const char *const names[] = {"YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER",
                                        "COREPACK_NPM_REGISTRY"};
    AUTO_FREE char *url = find_yarn_setting(configured);
    url = url || has_mirror ? url : ask_yarn(configured);
    const char *npm = strings_get_variable(&configured->variables, "npm_config_registry");
    const char *chosen = url ? url : npm;
    int length = chosen ? (int)strlen(chosen) - text_ends(chosen, "/") : 0;
    for (size_t i = 0; chosen && i < COUNT(names); i++)
        strings_adopt(&configured->variables, xformat("%s=%.*s", names[i], length, chosen));
}

void configured_find_npm(struct configured *configured)
{
    static const char *const variables[] = {"npm_config_registry", "NPM_CONFIG_REGISTRY"};
    AUTO_STRINGS struct strings keys = {0};
    const char *home = getenv("HOME"), *chosen = getenv("NPM_CONFIG_USERCONFIG");
    AUTO_FREE char *usual = home ? xformat("%s/.npmrc", home) : NULL;
    /* Under `npm run`, these variables hold what the project's own .npmrc says. */
    for (size_t i = 0; !getenv("npm_lifecycle_event") && i < COUNT(variables); i++) {
        const char *url = getenv(variables[i]);
        if (url)
            add_registry(configured, &keys, "registry", url, variables[i]);
    }
    read_npmrc(configured, &keys, chosen ? chosen : usual);
    bool has_mirror = strings_contain(&keys, "registry");
    if (!has_mirror)
        ask_npm(configured, &keys);
    direct_yarn(configured, has_mirror);
}
