#include "base/list.h"

#include "base/buffer.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

void strings_adopt(struct strings *list, char *item)
{
    list->items = xresize(list->items, list->count + 2, sizeof *list->items);
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

void strings_add_all(struct strings *list, const char *const *items)
{
    for (; items && *items; items++)
        strings_adopt(list, xstrdup(*items));
}

void strings_add_missing(struct strings *list, const struct strings *items)
{
    for (size_t i = 0; i < items->count; i++)
        if (!strings_contain(list, items->items[i]))
            strings_add(list, items->items[i]);
}

bool strings_contain(const struct strings *list, const char *item)
{
    return list->count && text_listed(item, (const char *const *)list->items);
}

bool strings_contain_all(const struct strings *list, const struct strings *items)
{
    for (size_t i = 0; i < items->count; i++)
        if (!strings_contain(list, items->items[i]))
            return false;
    return true;
}

void strings_set_variable(struct strings *environment, const char *name, const char *value)
{
    char *entry = xformat("%s=%s", name, value);
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], entry, strlen(name) + 1) == 0) {
            free(environment->items[i]);
            environment->items[i] = entry;
            return;
        }
    }
    strings_adopt(environment, entry);
}

const char *strings_get_variable(const struct strings *environment, const char *name)
{
    for (size_t i = 0; i < environment->count; i++)
        if (text_starts(environment->items[i], name) && environment->items[i][strlen(name)] == '=')
            return environment->items[i] + strlen(name) + 1;
    return NULL;
}

bool strings_equal(const struct strings *a, const struct strings *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->items[i], b->items[i]) != 0)
            return false;
    return a->count == b->count;
}

char *strings_join(const struct strings *list, const char *separator)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < list->count; i++)
        buffer_format(&text, "%s%s", i ? separator : "", list->items[i]);
    return list->count ? xstrdup(buffer_text(&text)) : NULL;
}
