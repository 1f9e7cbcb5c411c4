#include "netpolicy/parse/document.h"

#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"
#include "netpolicy/parse/encoding.h"

#include <string.h>
#include <yaml.h>

enum {
    DEPTH_MAX = 8,
    FOREIGN_DEPTH_MAX = 32,
    SMALL_MAP_KEYS = 12
};

struct parser {
    yaml_parser_t yaml;
    yaml_event_t event;
    const char *file;
    const uint8_t *text;
    size_t size;
    struct findings *findings;
    bool foreign;
    size_t values;
};

static const char star_hint[] = "YAML reads a leading * as an alias, and aliases are not "
                                "supported. Put a wildcard in quotes: \"*.example.com\"";

static struct node node_at(const struct parser *parser, yaml_mark_t mark)
{
    return (struct node){.file = parser->file,
                         .line = mark.line + 1,
                         .column = mark.column + 1,
                         .findings = parser->findings};
}

static bool has_slash_comment(const char *text)
{
    for (const char *at = text; (at = strstr(at, "//")); at++)
        if (at == text || strchr(" \t\n", at[-1]))
            return true;
    return false;
}

static bool fail_syntax(const struct parser *parser, struct error *error)
{
    const yaml_parser_t *yaml = &parser->yaml;
    struct node place = node_at(parser, yaml->problem_mark);
    const char *problem = yaml->problem ? yaml->problem : "unreadable";
    if (yaml->error == YAML_MEMORY_ERROR)
        memory_exhausted();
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
    if (has_slash_comment((const char *)parser->text))
        return fail_at(error, &place,
                       "invalid YAML, and the file holds a // comment. Start comments with #");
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

/* A lock has thousands of small maps, and a table for each costs more than reading it. */
static bool is_small_and_sound(const struct node *map)
{
    if (map->count > 2 * SMALL_MAP_KEYS)
        return false;
    for (size_t i = 0; i < map->count; i += 2)
        if (map->items[i].kind != NODE_TEXT ||
            node_get(map, map->items[i].text) != &map->items[i + 1])
            return false;
    return true;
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
                           key->text, earlier->line) ||
                   node_carry_on(key, error);
        else
            map_put(&seen, key->text, key);
    }
    map_free(&seen, NULL);
    return good;
}

/* Takes the text out of the event, since libyaml has it from malloc. */
static bool read_scalar(yaml_event_t *event, struct node *node, struct error *error)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL", NULL};
    char *value = (char *)event->data.scalar.value;
    if (strlen(value) != event->data.scalar.length)
        return fail_at(error, node, "the text holds a NUL character. Remove it");
    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || !strchr("~nN", *value) ||
        !text_listed(value, nulls)) {
        node->kind = NODE_TEXT;
        node->text = value;
        event->data.scalar.value = NULL;
        node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    }
    return true;
}

static bool has_tag(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return event->data.scalar.tag;
    return event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.tag
                                                    : event->data.mapping_start.tag;
}

/* Reads the node that starts at the current event. */
static bool read_node(struct parser *parser, struct node *node, int depth, struct error *error)
{
    yaml_event_t *event = &parser->event;
    *node = node_at(parser, event->start_mark);
    if (event->type == YAML_ALIAS_EVENT)
        return fail_at(error, node, "%s", star_hint);
    if (has_tag(event))
        return fail_at(error, node,
                       "YAML tags, which start with !, are not supported. To exclude "
                       "a host, list it under deny");
    if (event->type == YAML_SCALAR_EVENT)
        return read_scalar(event, node, error);
    if (depth == (parser->foreign ? FOREIGN_DEPTH_MAX : DEPTH_MAX))
        return fail_at(error, node, "nested more than %d levels deep. Flatten it", depth);
    node->kind = event->type == YAML_SEQUENCE_START_EVENT ? NODE_LIST : NODE_MAP;
    while (advance(parser, error)) {
        if (event->type == YAML_SEQUENCE_END_EVENT || event->type == YAML_MAPPING_END_EVENT)
            return node->kind == NODE_LIST || is_small_and_sound(node) || check_keys(node, error);
        parser->values += node->kind == NODE_LIST || node->count % 2;
        if (parser->values > DOCUMENT_VALUES_MAX)
            return fail_at(error, node, "a file may have %d values at most. Split it",
                           DOCUMENT_VALUES_MAX);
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
        if (found && !parser->foreign)
            return fail_at(error, &place, "a second YAML document starts here. Merge the two");
        if (++parser->values > DOCUMENT_VALUES_MAX)
            return fail_at(error, &place, "there are too many documents. Split the file");
        found = true;
        struct node *node = parser->foreign ? APPEND(root->items, root->count) : root;
        if (!advance(parser, error) || !read_node(parser, node, 0, error))
            return false;
    }
    return false;
}

static bool parse(struct parser *parser, struct node *root, const void *bytes, size_t size,
                  struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    *root = node_at(parser, (yaml_mark_t){0});
    root->kind = parser->foreign ? NODE_LIST : NODE_EMPTY;
    if (!encoding_decode(parser->file, bytes, size, &text, error))
        return false;
    parser->text = (const uint8_t *)buffer_text(&text);
    parser->size = text.length;
    REQUIRE(yaml_parser_initialize(&parser->yaml));
    yaml_parser_set_input_string(&parser->yaml, parser->text, parser->size);
    bool good = read_stream(parser, root, error);
    yaml_event_delete(&parser->event);
    yaml_parser_delete(&parser->yaml);
    return good;
}

bool document_parse(struct node *root, const char *file, const void *text, size_t size,
                    struct findings *findings, struct error *error)
{
    return parse(&(struct parser){.file = file, .findings = findings}, root, text, size, error);
}

bool document_parse_foreign(struct node *list, const char *file, const void *text, size_t size,
                            struct findings *findings, struct error *error)
{
    struct parser parser = {.file = file, .findings = findings, .foreign = true};
    return parse(&parser, list, text, size, error);
}
