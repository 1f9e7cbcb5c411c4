/*
 * What a rule's `query` or `headers` lets the workload choose. An item of the list is NAME for any
 * value, NAME=VALUE for that value, or NAME=START* for each value that starts so.
 */
#pragma once

#include "base/json.h"
#include "base/list.h"

/* Whether the workload can put text of its own in the item's value. */
static inline bool choice_is_free(const char *item)
{
    return !strchr(item, '=') || item[strlen(item) - 1] == '*';
}

static inline bool choices_any_free(const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (choice_is_free(list->items[i]))
            return true;
    return false;
}

bool choice_has_name(const char *item, const char *name);
bool choices_name(const struct strings *list, const char *name);
bool choices_allow(const struct strings *list, const char *name, const char *value);

/* Whether the list allows all that an item does. */
bool choices_cover(const struct strings *list, const char *item);

/* As a policy spells them: a list of names, or a map if any has values. */
json_t *choices_export(const struct strings *list);
