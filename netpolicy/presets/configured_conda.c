/* The channels of conda, mamba and micromamba. */
#include "netpolicy/presets/configured.h"

#include "base/json.h"
#include "base/text.h"
#include "netpolicy/parse/document.h"

#include <stdlib.h>

/* The first value that is found for each key wins. */
struct setting {
    const char *key, *variable;
    struct strings values;
    char *place;
};

enum {
    CHANNELS,
    ALIAS,
    DEFAULTS,
    SETTINGS
};

static void read_variable(struct setting *setting, const char *prefix)
{
    AUTO_FREE char *name = xformat("%s_%s", prefix, setting->variable);
    const char *value = getenv(name);
    AUTO_FREE char *copy = value && !setting->place ? xstrdup(value) : NULL;
    for (char *rest = copy, *item; (item = strsep(&rest, ", "));)
        strings_add(&setting->values, *item ? item : NULL);
    if (copy && setting->values.count)
        setting->place = xstrdup(name);
}

static void read_file(struct setting *settings, const char *name)
{
    AUTO_FREE char *path = NULL;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_NODE struct node root = {0};
    struct error ignored;
    if (!configured_read_in_home(name, &path, &text) ||
        !document_parse(&root, path, text.data, text.length, NULL, &ignored))
        return;
    for (struct setting *setting = settings; setting < settings + SETTINGS; setting++) {
        const struct node *value = setting->place ? NULL : node_get(&root, setting->key);
        if (!value)
            continue;
        strings_add(&setting->values, value->text);
        for (size_t i = 0; i < value->count; i++)
            strings_add(&setting->values, value->items[i].text);
        setting->place = xstrdup(path);
    }
}

/* A token in the path, as /t/TOKEN, is a login too. On the heap, or NULL if it is no URL. */
static char *add_url(struct configured *configured, const char *url, const char *place)
{
    const char *token = strstr(url, "/t/");
    AUTO_FREE char *bare =
        token ? xformat("%.*s%s", (int)(token - url), url, strchrnul(token + strlen("/t/"), '/'))
              : xstrdup(url);
    return configured_add_url(configured, bare, place);
}

static bool add_channel(struct configured *configured, struct strings *channels, const char *url,
                        const char *place)
{
    AUTO_FREE char *added = add_url(configured, url, place);
    if (added && !strings_contain(channels, added))
        strings_add(channels, added);
    return added;
}

/* A tool knows its own defaults, and where its system's files are. It lists each channel once for
 * each platform. `name` is NULL for all that it would use. */
static void ask_tool(struct configured *configured, struct strings *channels, const char *name)
{
    static const char *const tools[] = {"micromamba", "mamba", "conda"};
    AUTO_FREE char *chosen = name ? xformat("CONDA_CHANNELS=%s", name) : NULL;
    AUTO_JSON json_t *info = NULL;
    struct error ignored;
    for (size_t i = 0; !info && i < COUNT(tools); i++) {
        AUTO_BUFFER struct buffer said = {0};
        AUTO_FREE char *place = xformat("%s info", tools[i]);
        const json_t *url;
        size_t index;
        if (!configured_ask((const char *const[]){tools[i], "info", "--json", NULL},
                            (const char *const[]){"HOME=/nonexistent", chosen, NULL}, &said) ||
            !json_parse(&said, &info, &ignored))
            continue;
        json_array_foreach (json_object_get(info, "channels"), index, url) {
            AUTO_FREE char *channel = xstrdup(json_is_string(url) ? json_string_value(url) : "");
            if (text_ends(channel, "/noarch")) {
                *strrchr(channel, '/') = '\0';
                add_channel(configured, channels, channel, place);
            }
        }
    }
}

static void add_named(struct configured *configured, struct strings *channels,
                      const struct setting *settings, const char *name)
{
    const struct setting *alias = &settings[ALIAS], *defaults = &settings[DEFAULTS];
    bool is_defaults = text_equal(name, "defaults");
    /* A folder, or a URL of another kind, which may hold a login. */
    if (strchr(name, ':') || strchr("/.~", *name))
        return;
    for (size_t i = 0; is_defaults && i < defaults->values.count; i++)
        add_channel(configured, channels, defaults->values.items[i], defaults->place);
    if ((is_defaults && defaults->values.count) || text_equal(name, "nodefaults"))
        return;
    if (is_defaults || !alias->values.count) {
        ask_tool(configured, channels, name);
        return;
    }
    const char *base = alias->values.items[0];
    AUTO_FREE char *url = xformat("%s%s%s", base, text_ends(base, "/") ? "" : "/", name);
    add_channel(configured, channels, url, alias->place);
}

static void add_all(struct configured *configured, const struct setting *settings)
{
    const struct setting *given = &settings[CHANNELS], *alias = &settings[ALIAS];
    AUTO_STRINGS struct strings channels = {0};
    AUTO_BUFFER struct buffer list = {0};
    for (size_t i = 0; i < given->values.count; i++)
        if (!add_channel(configured, &channels, given->values.items[i], given->place))
            add_named(configured, &channels, settings, given->values.items[i]);
    AUTO_FREE char *base =
        alias->values.count ? add_url(configured, alias->values.items[0], alias->place) : NULL;
    if (!given->values.count && !base)
        ask_tool(configured, &channels, NULL);
    for (size_t i = 0; i < channels.count; i++)
        buffer_format(&list, "%s%s", i ? "," : "", channels.items[i]);
    if (list.length)
        strings_set_variable(&configured->variables, "CONDA_CHANNELS", buffer_text(&list));
    if (base) {
        strings_set_variable(&configured->variables, "CONDA_CHANNEL_ALIAS", base);
        strings_set_variable(&configured->variables, "MAMBA_CHANNEL_ALIAS", base);
    }
}

void configured_find_conda(struct configured *configured)
{
    static const char *const files[] = {".mambarc", ".condarc", ".conda/.condarc",
                                        ".config/conda/.condarc"};
    struct setting settings[SETTINGS] = {
        [CHANNELS] = {"channels", .variable = "CHANNELS"},
        [ALIAS] = {"channel_alias", .variable = "CHANNEL_ALIAS"},
        [DEFAULTS] = {"default_channels", .variable = "DEFAULT_CHANNELS"}};
    for (size_t i = 0; i < SETTINGS; i++) {
        read_variable(&settings[i], "CONDA");
        read_variable(&settings[i], "MAMBA");
    }
    for (size_t i = 0; i < COUNT(files); i++)
        read_file(settings, files[i]);
    add_all(configured, settings);
    for (size_t i = 0; i < SETTINGS; i++) {
        strings_free(&settings[i].values);
        free(settings[i].place);
    }
}
