#include "proxy/inspect/json/pointers.h"

#include "base/text.h"
#include "proxy/inspect/json/strict.h"

enum {
    NOTED_MAX = 16,
    QUOTED_MAX = 64
};

struct walk {
    struct inspection *inspection;
    const struct body_rule *entry;
};

static bool refuse(const struct walk *walk, enum reason reason, const char *what, const char *text)
{
    AUTO_FREE char *detail = xformat("%s %s%.*s", walk->entry->at, what, QUOTED_MAX, text);
    inspection_refuse_body(walk->inspection, reason, detail);
    return false;
}

/* The first segment of a pointer, on the heap: RFC 6901, section 4. */
static char *first_segment(const char *pointer)
{
    char *segment = xstrndup(pointer + 1, strcspn(pointer + 1, "/")), *out = segment;
    for (const char *at = segment; *at; at++) {
        bool escaped = *at == '~' && at[1];
        at += escaped;
        *out++ = (char)(!escaped ? *at : *at == '1' ? '/' : '~');
    }
    *out = '\0';
    return segment;
}

static bool read_index(const char *segment, uint64_t *index)
{
    return text_number(segment, strlen(segment), UINT32_MAX, index);
}

/* A value that only passed a wildcard may be a user's own text, so only its start is noted. */
static bool check_value(const struct walk *walk, const json_t *value)
{
    struct strings *noted = &walk->inspection->values;
    const char *text = strict_json_text(value);
    if (json_is_null(value))
        return true;
    if (!text)
        return refuse(walk, REASON_VALUE, "is not plain text", "");
    if (!body_rule_allows(walk->entry, text))
        return refuse(walk, REASON_VALUE, "is ", text);
    AUTO_FREE char *note = xformat("%s=%.*s", walk->entry->at, QUOTED_MAX, text);
    if (noted->count < NOTED_MAX && !strings_contain(noted, note))
        strings_add(noted, note);
    return true;
}

static bool follow(const struct walk *walk, json_t *value, const char *pointer);
static bool follow_elements(const struct walk *walk, json_t *list, const char *segment,
                            const char *rest);

static bool is_for_list(const char *pointer)
{
    AUTO_FREE char *first = first_segment(pointer);
    return text_equal(first, "*") || read_index(first, &(uint64_t){0});
}

/* A star meets members of every kind, so a list there is no object in disguise. */
static bool follow_member(const struct walk *walk, json_t *member, const char *segment,
                          const char *rest)
{
    if (text_equal(segment, "*") && json_is_array(member) && *rest && !is_for_list(rest))
        return follow_elements(walk, member, segment, rest);
    return follow(walk, member, rest);
}

static bool is_exempt(const struct body_rule *entry, json_t *object)
{
    const char *key;
    const json_t *member;
    if (!entry->unless_false || !json_is_false(json_object_get(object, entry->unless_false)))
        return false;
    json_object_foreach (object, key, member)
        if (keys_are_alike(key, entry->unless_false) && !json_is_false(member))
            return false;
    return true;
}

static bool follow_members(const struct walk *walk, json_t *object, const char *segment,
                           const char *rest)
{
    const char *key;
    json_t *member;
    if (!*rest && is_exempt(walk->entry, object))
        return true;
    json_object_foreach (object, key, member) {
        bool named = text_equal(segment, "*") || text_equal(key, segment);
        if (named && !follow_member(walk, member, segment, rest))
            return false;
        if (!named && keys_are_alike(key, segment))
            return refuse(walk, REASON_BAD_JSON, "could be taken from the key ", key);
    }
    return true;
}

/* JSON-RPC and some decoders take a list for an object's members in their order. */
static bool follow_elements(const struct walk *walk, json_t *list, const char *segment,
                            const char *rest)
{
    uint64_t index;
    if (read_index(segment, &index))
        return index >= json_array_size(list) || follow(walk, json_array_get(list, index), rest);
    if (json_array_size(list) && !text_equal(segment, "*"))
        return refuse(walk, REASON_BAD_JSON, "meets a list in place of the key ", segment);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!follow(walk, json_array_get(list, i), rest))
            return false;
    return true;
}

static bool follow(const struct walk *walk, json_t *value, const char *pointer)
{
    if (!*pointer)
        return check_value(walk, value);
    AUTO_FREE char *segment = first_segment(pointer);
    const char *rest = strchrnul(pointer + 1, '/');
    if (json_is_array(value))
        return follow_elements(walk, value, segment, rest);
    /* A lax server takes one object for a list of one. */
    if (text_equal(segment, "*") && *rest && json_is_object(value) && !follow(walk, value, rest))
        return false;
    return follow_members(walk, value, segment, rest);
}

/* A list is a batch of bodies, unless the pointer is for a list. */
static bool check_entry(const struct walk *walk, json_t *document)
{
    bool for_list = is_for_list(walk->entry->at);
    if ((!json_is_array(document) || for_list) && !follow(walk, document, walk->entry->at))
        return false;
    for (size_t i = 0; i < json_array_size(document); i++)
        if (!follow(walk, json_array_get(document, i), walk->entry->at))
            return false;
    return true;
}

bool pointers_check(struct inspection *inspection, json_t *document)
{
    const struct rule *rule = inspection->record->rule;
    for (size_t i = 0; i < rule->body_count; i++)
        if (!check_entry(&(struct walk){inspection, &rule->body[i]}, document))
            return false;
    return true;
}

bool pointers_start_with(const struct rule *rule, const char *key)
{
    key += strspn(key, "[].");
    AUTO_FREE char *name = xstrndup(key, strcspn(key, "[]."));
    for (size_t i = 0; i < rule->body_count; i++) {
        AUTO_FREE char *first = first_segment(rule->body[i].at);
        if (text_equal(first, "*") || keys_are_alike(name, first))
            return true;
    }
    return false;
}
