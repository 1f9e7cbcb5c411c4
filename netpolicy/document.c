#include "netpolicy/document.h"

#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

enum {
    DEPTH_MAX = 8
};

struct parser {
    yaml_parser_t yaml;
    yaml_event_t event;
    const char *file;
    const uint8_t *text;
    size_t size;
};

static const char star_hint[] = "YAML reads a leading * as an alias, and aliases are not "
                                "supported. Put a wildcard in quotes: \"*.example.com\"";

static struct node node_at(const struct parser *parser, yaml_mark_t mark)
{
    return (struct node){.file = parser->file, .line = mark.line + 1, .column = mark.column + 1};
}

static bool fail_syntax(const struct parser *parser, struct error *error)
{
    const yaml_parser_t *yaml = &parser->yaml;
    struct node place = node_at(parser, yaml->problem_mark);
    const char *problem = yaml->problem ? yaml->problem : "unreadable";
    if (yaml->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < size_min(yaml->problem_offset, parser->size); i++) {
            place.line += parser->text[i] == '\n';
            place.column = parser->text[i] == '\n' ? 1 : place.column + 1;
        }
        return fail_at(error, &place, "%s. Save the file as UTF-8 text", problem);
    }
    /* What pasting from a page or a chat leaves behind, and an editor does not show as wrong. */
    if (memmem(parser->text, parser->size, "\xc2\xa0", 2))
        return fail_at(
            error, &place,
            "invalid YAML, and the file holds a no-break space. Replace it with a plain one");
    if (memmem(parser->text, parser->size, "```", 3))
        return fail_at(error, &place,
                       "invalid YAML, and the file holds a Markdown fence. Remove the ``` lines");
    if (yaml->context && strstr(yaml->context, "alias"))
        return fail_at(error, &place, "%s", star_hint);
    if (strstr(problem, "cannot start any token") || strstr(problem, "tab character"))
        return fail_at(error, &place,
                       "invalid YAML: %s. Indent with spaces, not tabs, and quote "
                       "text that starts with punctuation",
                       problem);
    if (yaml->context)
        return fail_at(error, &place,
                       "invalid YAML: %s, %s that starts on line %zu. Check the "
                       "indentation, quotes and brackets",
                       problem, yaml->context, yaml->context_mark.line + 1);
    return fail_at(error, &place, "invalid YAML: %s. Check the indentation and colons", problem);
}

static bool advance(struct parser *parser, struct error *error)
{
    yaml_event_delete(&parser->event);
    return yaml_parser_parse(&parser->yaml, &parser->event) || fail_syntax(parser, error);
}

static bool check_keys(const struct node *map, struct error *error)
{
    struct map seen = {0};
    bool good = true;
    for (size_t i = 0; good && i < map->count; i += 2) {
        struct node *key = &map->items[i];
        const struct node *earlier = key->kind == NODE_TEXT ? map_get(&seen, key->text) : NULL;
        if (key->kind != NODE_TEXT)
            good = fail_at(error, key, "a key must be a plain word");
        else if (earlier)
            good = fail_at(error, key, "\"%s\" is already set on line %zu. Keep one of them",
                           key->text, earlier->line);
        else
            map_put(&seen, key->text, key);
    }
    map_free(&seen, NULL);
    return good;
}

static bool read_scalar(const yaml_event_t *event, struct node *node, struct error *error)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    const char *value = (const char *)event->data.scalar.value;
    if (strlen(value) != event->data.scalar.length)
        return fail_at(error, node, "the text holds a NUL character. Remove it");
    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || !text_listed(value, nulls)) {
        node->kind = NODE_TEXT;
        node->text = xstrdup(value);
    }
    return true;
}

static bool has_tag(const yaml_event_t *event)
{
    return event->type == YAML_SCALAR_EVENT           ? event->data.scalar.tag
           : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.tag
                                                      : event->data.mapping_start.tag;
}

/* Reads the node that starts at the current event. */
static bool read_node(struct parser *parser, struct node *node, int depth, struct error *error)
{
    const yaml_event_t *event = &parser->event;
    *node = node_at(parser, event->start_mark);
    if (event->type == YAML_ALIAS_EVENT)
        return fail_at(error, node, "%s", star_hint);
    if (has_tag(event))
        return fail_at(error, node,
                       "YAML tags, which start with !, are not supported. To exclude "
                       "a host, list it under deny");
    if (event->type == YAML_SCALAR_EVENT)
        return read_scalar(event, node, error);
    if (depth == DEPTH_MAX)
        return fail_at(error, node, "nested more than %d levels deep. Flatten it", DEPTH_MAX);
    node->kind = event->type == YAML_SEQUENCE_START_EVENT ? NODE_LIST : NODE_MAP;
    while (advance(parser, error)) {
        if (event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT)
            return node->kind == NODE_LIST || check_keys(node, error);
        if (!read_node(parser, APPEND(node->items, node->count), depth + 1, error))
            return false;
    }
    return false;
}

static bool read_stream(struct parser *parser, struct node *root, struct error *error)
{
    bool found = false;
    while (advance(parser, error)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        struct node place = node_at(parser, parser->event.start_mark);
        if (found)
            return fail_at(error, &place, "a second YAML document starts here. Merge the two");
        found = true;
        if (!advance(parser, error) || !read_node(parser, root, 0, error))
            return false;
    }
    return false;
}

bool document_parse(struct node *root, const char *file, const void *text, size_t size,
                    struct error *error)
{
    struct parser parser = {.file = file, .text = size ? text : "", .size = size};
    *root = (struct node){.file = file, .line = 1, .column = 1};
    REQUIRE(yaml_parser_initialize(&parser.yaml));
    yaml_parser_set_input_string(&parser.yaml, parser.text, size);
    bool good = read_stream(&parser, root, error);
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    return good;
}

void node_free(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        node_free(&node->items[i]);
    free(node->items);
    free(node->text);
    *node = (struct node){0};
}

char *node_place(const struct node *node)
{
    return xformat("%s:%zu:%zu", node->file, node->line, node->column);
}

const struct node *node_get(const struct node *map, const char *key)
{
    for (size_t i = 0; map->kind == NODE_MAP && i < map->count; i += 2)
        if (text_equal(map->items[i].text, key))
            return &map->items[i + 1];
    return NULL;
}

static bool check_known(const struct node *key, const char *what, const struct field *fields,
                        size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(key->text, fields[i].key))
            return true;
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < count; i++)
        buffer_format(&known, "%s%s", known.length ? ", " : "", fields[i].key);
    return fail_at(error, key, "unknown key \"%s\". The keys of %s are %s", key->text, what,
                   buffer_text(&known));
}

bool node_read_map(const struct node *map, const char *what, const struct field *fields,
                   size_t count, void *into, struct error *error)
{
    if (map->kind != NODE_MAP)
        return fail_at(error, map, "%s must be keys with values, such as `%s: ...`", what,
                       fields[0].key);
    for (size_t i = 0; i < map->count; i += 2)
        if (!check_known(&map->items[i], what, fields, count, error))
            return false;
    for (size_t i = 0; i < count; i++) {
        const struct node *value = node_get(map, fields[i].key);
        if (value && !fields[i].read(into, value, error))
            return false;
    }
    return true;
}

bool node_expect_text(const struct node *node, const char *what, struct error *error)
{
    if (node->kind == NODE_EMPTY)
        return fail_at(error, node, "%s has no value. Give it one, or remove it", what);
    return node->kind == NODE_TEXT || fail_at(error, node, "%s must be a single value", what);
}

bool node_read_texts(const struct node *node, const char *what,
                     bool (*read)(void *into, const char *text, struct error *error), void *into,
                     struct error *error)
{
    const struct node *items = node->kind == NODE_LIST ? node->items : node;
    size_t count = node->kind == NODE_LIST ? node->count : 1;
    if (count == 0)
        return fail_at(error, node, "%s is an empty list. Fill it in, or remove it", what);
    for (size_t i = 0; i < count; i++) {
        if (!node_expect_text(&items[i], what, error))
            return false;
        if (!read(into, items[i].text, error))
            return fail_place(error, &items[i]);
    }
    return true;
}
