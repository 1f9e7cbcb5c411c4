/* Reading the tree that document.c builds. */
#include "netpolicy/parse/document.h"

#include "base/buffer.h"
#include "base/list.h"
#include "base/text.h"

#include <stdlib.h>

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

bool node_carry_on(const struct node *node, const struct error *error)
{
    if (node->findings)
        findings_add(node->findings, SEVERITY_ERROR, "%s", error->text);
    return node->findings != NULL;
}

const struct node *node_get(const struct node *map, const char *key)
{
    for (size_t i = 0; map->kind == NODE_MAP && i < map->count; i += 2)
        if (*map->items[i].text == *key && text_equal(map->items[i].text, key))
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
    const char *nearest = NULL;
    for (size_t i = 0; i < count; i++) {
        buffer_format(&known, "%s%s", known.length ? ", " : "", fields[i].key);
        nearest = text_nearer(key->text, nearest, fields[i].key);
    }
    if (nearest)
        return fail_at(error, key, "unknown key \"%s\". Did you mean \"%s\"? The keys of %s are %s",
                       key->text, nearest, what, buffer_text(&known));
    return fail_at(error, key, "unknown key \"%s\". The keys of %s are %s", key->text, what,
                   buffer_text(&known));
}

/* Takes the result of one step of a loop, and says whether to take the next. */
static bool go_on(bool done, bool *good, const struct node *node, const struct error *error)
{
    *good &= done;
    return done || node_carry_on(node, error);
}

static bool read_text(const struct node *node, const char *what, text_reader *read, void *into,
                      struct error *error)
{
    return node_expect_text(node, what, error) &&
           (read(into, node->text, error) || fail_place(error, node));
}

static bool read_field(const struct field *field, const struct node *value, void *into,
                       struct error *error)
{
    if (field->each)
        return node_read_list(value, field->key, field->each, into, error);
    if (field->text)
        return read_text(value, field->key, field->text, into, error);
    if (field->texts)
        return node_read_texts(value, field->key, field->texts, into, error);
    return !field->read || field->read(into, value, error);
}

bool node_read_map(const struct node *map, const char *what, const struct field *fields,
                   size_t count, void *into, struct error *error)
{
    if (map->kind != NODE_MAP)
        return fail_at(error, map, "%s must be keys with values, such as `%s: ...`", what,
                       fields[0].key);
    bool good = true;
    for (size_t i = 0; i < map->count; i += 2)
        if (!go_on(check_known(&map->items[i], what, fields, count, error), &good, map, error))
            return false;
    for (size_t i = 0; i < count; i++) {
        const struct node *value = node_get(map, fields[i].key);
        if (value && !go_on(read_field(&fields[i], value, into, error), &good, map, error))
            return false;
    }
    return good;
}

bool node_read_list(const struct node *list, const char *what, node_reader *read, void *into,
                    struct error *error)
{
    bool good = true;
    if (list->kind != NODE_LIST && list->kind != NODE_EMPTY)
        return fail_at(error, list, "%s must be a list. Start each entry with a dash and a space",
                       what);
    for (size_t i = 0; i < list->count; i++)
        if (!go_on(read(into, &list->items[i], error), &good, list, error))
            return false;
    return good;
}

bool node_expect_text(const struct node *node, const char *what, struct error *error)
{
    if (node->kind == NODE_EMPTY)
        return fail_at(error, node, "%s has no value. Give it one, or remove it", what);
    return node->kind == NODE_TEXT || fail_at(error, node, "%s must be a single value", what);
}

bool node_read_texts(const struct node *node, const char *what, text_reader *read, void *into,
                     struct error *error)
{
    const struct node *items = node->kind == NODE_LIST ? node->items : node;
    size_t count = node->kind == NODE_LIST ? node->count : 1;
    if (count == 0)
        return fail_at(error, node, "%s is an empty list. Fill it in, or remove it", what);
    bool good = true;
    for (size_t i = 0; i < count; i++)
        if (!go_on(read_text(&items[i], what, read, into, error), &good, node, error))
            return false;
    return good;
}

bool texts_add(void *list, const char *text, struct error *error)
{
    (void)error;
    strings_add(list, text);
    return true;
}
