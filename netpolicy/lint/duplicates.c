/* Entries that a list holds twice. The parser itself refuses repeated keys, and rules that tie. */
#include "netpolicy/lint/lint.h"

#include "base/text.h"
#include "netpolicy/parse/parse.h"

#include <ctype.h>

/* What two items of the list `key` share if they mean the same. On the heap; or NULL. */
static char *identity(const char *key, const struct node *item)
{
    struct pattern pattern;
    struct error ignored;
    if (text_equal(key, "allow"))
        item = item->count == 2 ? node_get(item, "preset") : NULL;
    if (!item || item->kind != NODE_TEXT || text_equal(key, "command") || text_equal(key, "revoke"))
        return NULL;
    if (text_listed(key, (const char *const[]){"deny", "from", "resolves_to", NULL}))
        return denial_parse(&pattern, item->text, &ignored) ? pattern.text : NULL;
    char *text = xstrdup(item->text);
    if (!text_listed(key, (const char *const[]){"allow", "methods", "headers", "protocol", NULL}))
        return text;
    return text_map(text, text_equal(key, "methods") ? toupper : tolower);
}

static void check_list(const char *key, const struct node *list, struct findings *findings)
{
    AUTO_STRINGS struct strings names = {0};
    struct map seen = {0};
    for (size_t i = 0; i < list->count; i++) {
        char *name = identity(key, &list->items[i]);
        if (!name)
            continue;
        strings_adopt(&names, name);
        const struct node *earlier = map_get(&seen, name);
        AUTO_FREE char *place = earlier ? node_place(&list->items[i]) : NULL;
        if (earlier)
            lint_error(findings, place, "%s is already in %s, on line %zu. Keep one of them", name,
                       key, earlier->line);
        else
            map_put(&seen, name, &list->items[i]);
    }
    map_free(&seen, NULL);
}

void lint_duplicates(const struct node *root, struct findings *findings)
{
    /* The `allow` and `deny` of an entry of `body` hold no presets and no hosts. */
    for (size_t i = 0; !node_get(root, "at") && i < root->count; i++) {
        if (root->kind == NODE_MAP && i % 2 && root->items[i].kind == NODE_LIST)
            check_list(root->items[i - 1].text, &root->items[i], findings);
        lint_duplicates(&root->items[i], findings);
    }
}
