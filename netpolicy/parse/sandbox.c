/* The top-level key `sandbox`. */
#include "netpolicy/parse/parse.h"

#include "base/text.h"

static bool add_path(struct strings *paths, const char *text, struct error *error)
{
    if (!*text || (*text == '~' && !text_starts(text, "~/")))
        return fail(error, "\"%s\" is not a path. Write one like ~/.cargo, /srv/data or .env",
                    text);
    strings_add(paths, text);
    return true;
}

static bool add_read_only(void *into, const char *text, struct error *error)
{
    return add_path(&((struct sandbox_keys *)into)->read_only, text, error);
}

static bool add_writable(void *into, const char *text, struct error *error)
{
    return add_path(&((struct sandbox_keys *)into)->writable, text, error);
}

static bool add_hidden(void *into, const char *text, struct error *error)
{
    return add_path(&((struct sandbox_keys *)into)->hidden, text, error);
}

static bool add_variable(void *into, const char *text, struct error *error)
{
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));
    strings_add(&((struct sandbox_keys *)into)->variables, text);
    return text_made_of(name, "_") || fail(error, "env takes NAME or NAME=VALUE, with no $");
}

static bool read_tools(void *into, const char *text, struct error *error)
{
    bool wanted = strcasecmp(text, "true") == 0;
    ((struct sandbox_keys *)into)->tools |= wanted;
    return wanted || strcasecmp(text, "false") == 0 ||
           fail(error, "tools is true or false, not \"%s\"", text);
}

/* Unlike a rule's lists, these may be empty. */
static bool read_list(const struct node *value, const char *key, text_reader *read, void *into,
                      struct error *error)
{
    bool is_empty = value->kind == NODE_EMPTY || (value->kind == NODE_LIST && !value->count);
    return is_empty || node_read_texts(value, key, read, into, error);
}

static bool read_ro(void *into, const struct node *value, struct error *error)
{
    return read_list(value, "ro", add_read_only, into, error);
}

static bool read_rw(void *into, const struct node *value, struct error *error)
{
    return read_list(value, "rw", add_writable, into, error);
}

static bool read_hide(void *into, const struct node *value, struct error *error)
{
    return read_list(value, "hide", add_hidden, into, error);
}

static bool read_env(void *into, const struct node *value, struct error *error)
{
    return read_list(value, "env", add_variable, into, error);
}

bool sandbox_keys_parse(void *policy, const struct node *value, struct error *error)
{
    static const struct field fields[] = {{"ro", .read = read_ro},
                                          {"rw", .read = read_rw},
                                          {"hide", .read = read_hide},
                                          {"env", .read = read_env},
                                          {"tools", .text = read_tools}};
    return value->kind == NODE_EMPTY || node_read_map(value, "sandbox", fields, COUNT(fields),
                                                      &((struct policy *)policy)->sandbox, error);
}
