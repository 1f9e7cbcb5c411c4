/* The keys that narrow what a `write` rule's bodies may do. */
#include "netpolicy/parse/parse.h"

#include "base/text.h"

#include <string.h>

enum {
    BODY_RULES_MAX = 256
};

bool ref_can_be_listed(const char *text)
{
    return text_starts(text, "refs/") && text_made_of(text, "/*-._+@#%=,") &&
           !strstr(text, "***") && !text_ends(text, "/");
}

bool rule_add_ref(void *into, const char *text, struct error *error)
{
    if (!text_starts(text, "refs/"))
        return fail(error, "a ref has its full name. For a branch, write refs/heads/%s", text);
    if (!ref_can_be_listed(text))
        return fail(error, "\"%s\" is not a pattern for refs. Write one like refs/heads/agent/**",
                    text);
    strings_add(&((struct rule *)into)->refs, text);
    return true;
}

bool rule_read_delete(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    rule->deletes_refs = strcasecmp(text, "true") == 0;
    return rule->deletes_refs || strcasecmp(text, "false") == 0 ||
           fail(error, "delete is true or false, not \"%s\"", text);
}

/* RFC 6901. A star that is not a whole segment would silently match nothing. */
static bool is_pointer(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '~' && at[1] != '0' && at[1] != '1')
            return false;
        if (*at == '*' && (at == text || at[-1] != '/' || (at[1] && at[1] != '/')))
            return false;
    }
    return *text == '/' && !text_ends(text, "/");
}

static bool read_at(void *into, const char *text, struct error *error)
{
    ((struct body_rule *)into)->at = xstrdup(text);
    return is_pointer(text) ||
           fail(error,
                "\"%s\" is not a JSON pointer. Write one like /params/name, in which a segment "
                "may be *",
                text);
}

static bool add_allowed(void *into, const char *text, struct error *error)
{
    return texts_add(&((struct body_rule *)into)->allow, text, error);
}

static bool add_denied(void *into, const char *text, struct error *error)
{
    return texts_add(&((struct body_rule *)into)->deny, text, error);
}

static bool read_unless_false(void *into, const char *text, struct error *error)
{
    ((struct body_rule *)into)->unless_false = xstrdup(text);
    return text_made_of(text, "_-") || fail(error, "unless_false takes one key, with no slash");
}

static bool read_entry(void *into, const struct node *value, struct error *error)
{
    static const struct field fields[] = {{"at", .text = read_at},
                                          {"allow", .texts = add_allowed},
                                          {"deny", .texts = add_denied},
                                          {"unless_false", .text = read_unless_false}};
    struct rule *rule = into;
    if (rule->body_count == BODY_RULES_MAX)
        return fail_at(error, value, "body may have %d entries. Use wildcards", BODY_RULES_MAX);
    struct body_rule *entry = APPEND(rule->body, rule->body_count);
    if (!node_read_map(value, "an entry of body", fields, COUNT(fields), entry, error))
        return false;
    return (entry->at && (entry->allow.count || entry->deny.count)) ||
           fail_at(error, value, "an entry of body needs at, and allow or deny");
}

bool rule_read_body(void *into, const struct node *value, struct error *error)
{
    if (value->kind == NODE_MAP)
        return read_entry(into, value, error);
    if (value->kind != NODE_TEXT && value->count == 0)
        return fail_at(error, value, "body is empty. Fill it in, or remove it");
    return node_read_list(value, "body", read_entry, into, error);
}
