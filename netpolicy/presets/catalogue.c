/* The presets' data. */
#include "netpolicy/presets/preset.h"

#include "base/embed.h"
#include "base/text.h"

#include <stdlib.h>

/* One YAML map, from each preset's name to the text of its file, which is parsed when needed. */
EMBEDDED(presets_yaml);

EMBEDDED(admin_apis_yaml);

static void parse_all(struct node *all)
{
    struct error error;
    REQUIRE(document_parse(all, "presets", presets_yaml, presets_yaml_size, NULL, &error));
}

void presets_list(struct strings *names)
{
    AUTO_NODE struct node all = {0};
    parse_all(&all);
    for (size_t i = 0; i < all.count; i += 2)
        strings_add(names, all.items[i].text);
}

bool preset_find(const char *name, struct node *preset, struct error *error)
{
    AUTO_NODE struct node all = {0};
    AUTO_BUFFER struct buffer known = {0};
    parse_all(&all);
    for (size_t i = 0; i < all.count; i += 2) {
        const char *text = all.items[i + 1].text;
        if (strcasecmp(name, all.items[i].text) == 0) {
            REQUIRE(document_parse(preset, "presets", text, strlen(text), NULL, error));
            return true;
        }
        buffer_format(&known, "%s%s", i ? ", " : "", all.items[i].text);
    }
    return fail(error, "there is no preset \"%s\". The presets are %s", name, buffer_text(&known));
}

void preset_list_texts(const struct node *map, const char *key, struct strings *texts)
{
    const struct node *list = map ? node_get(map, key) : NULL;
    for (size_t i = 0; list && i < list->count; i++)
        strings_add(texts, list->items[i].text);
}

void presets_list_admin_apis(struct strings *patterns)
{
    AUTO_NODE struct node list = {0};
    struct error error;
    REQUIRE(document_parse(&list, "presets", admin_apis_yaml, admin_apis_yaml_size, NULL, &error));
    for (size_t i = 0; i < list.count; i++)
        strings_add(patterns, list.items[i].text);
}

void preset_read_templates(const char *name, struct templates *templates)
{
    AUTO_NODE struct node preset = {0};
    struct error error;
    REQUIRE(preset_find(name, &preset, &error));
    const struct node *lock = node_get(&preset, "lock"), *index = node_get(&preset, "index");
    templates->index = index ? xstrdup(index->text) : NULL;
    preset_list_texts(lock, "once", &templates->once);
    preset_list_texts(lock, "urls", &templates->urls);
    preset_list_texts(lock, "indexes", &templates->indexes);
}

void templates_free(struct templates *templates)
{
    free(templates->index);
    strings_free(&templates->once);
    strings_free(&templates->urls);
    strings_free(&templates->indexes);
}
