#include "netpolicy/choices.h"

#include "base/text.h"

bool choice_has_name(const char *item, const char *name)
{
    size_t length = strcspn(item, "=");
    return strncmp(item, name, length) == 0 && name[length] == '\0';
}

bool choices_name(const struct strings *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (choice_has_name(list->items[i], name))
            return true;
    return false;
}

static bool allows_value(const char *item, const char *value)
{
    const char *equals = strchr(item, '=');
    if (!equals)
        return true;
    if (!choice_is_free(item))
        return text_equal(value, equals + 1);
    AUTO_FREE char *start = xstrndup(equals + 1, strlen(equals + 1) - 1);
    return text_starts(value, start);
}

bool choices_allow(const struct strings *list, const char *name, const char *value)
{
    for (size_t i = 0; i < list->count; i++)
        if (choice_has_name(list->items[i], name) && allows_value(list->items[i], value))
            return true;
    return false;
}

bool choices_cover(const struct strings *list, const char *item)
{
    const char *equals = strchr(item, '=');
    AUTO_FREE char *name = xstrndup(item, strcspn(item, "="));
    return equals ? choices_allow(list, name, equals + 1) : strings_contain(list, name);
}

static bool any_has_value(const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (strchr(list->items[i], '='))
            return true;
    return false;
}

static void put_item(json_t *map, const char *item)
{
    const char *equals = strchr(item, '=');
    AUTO_FREE char *name = xstrndup(item, strcspn(item, "="));
    if (!equals)
        json_object_set_new(map, name, json_string("any"));
    else if (!json_is_string(json_object_get(map, name)))
        json_add_text(json_ensure(map, name, json_array), equals + 1);
}

json_t *choices_export(const struct strings *list)
{
    bool as_map = any_has_value(list);
    json_t *exported = as_map ? json_object() : json_array();
    for (size_t i = 0; i < list->count; i++) {
        AUTO_FREE char *item = text_printable(list->items[i]);
        if (as_map)
            put_item(exported, item);
        else
            json_array_append_new(exported, json_string(item));
    }
    return exported;
}
