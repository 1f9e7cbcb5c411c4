/* uv.lock and pylock.toml, which spell out their URLs; and Cargo.lock and poetry.lock. */
#include "netpolicy/lock/load.h"

#include "base/text.h"
#include "netpolicy/lock/tree.h"

static const struct node *find_table(const struct node *root, const char *header)
{
    for (size_t i = 0; i < root->count; i++)
        if (text_equal(root->items[i].text, header))
            return &root->items[i];
    return NULL;
}

/* `index` is the registry that the file names for it, or "". */
static bool add_package(struct reading *reading, const char *preset, const struct node *table,
                        const char *index, struct error *error)
{
    struct package package = {preset, tree_text(table, "name"), tree_text(table, "version"),
                              .needs_index = true};
    if (!reading_add_package(reading, package, error))
        return fail_place(error, table);
    if (lock_is_url(index))
        reading_add_package_at(reading, package, index);
    return true;
}

static bool read_crate(struct reading *reading, const struct node *table, struct error *error)
{
    const char *source = tree_text(table, "source");
    if (text_starts(source, "sparse+"))
        return add_package(reading, "crates", table, source, error);
    return !text_starts(source, "registry+") || add_package(reading, "crates", table, "", error);
}

/* A package's own tables follow it, up to `end`. */
static bool read_poetry_package(struct reading *reading, const struct node *table,
                                const struct node *end, struct error *error)
{
    const struct node *source = NULL;
    for (const struct node *own = table + 1; own < end && text_starts(own->text, "[package.");
         own++)
        if (text_equal(own->text, "[package.source]"))
            source = own;
    if (source && !text_equal(tree_text(source, "type"), "legacy"))
        return true;
    return add_package(reading, "pypi", table, tree_text(source, "url"), error);
}

static bool is_a_lock(const struct node *root)
{
    return find_table(root, "[[package]]") || node_get(&root->items[0], "lock-version") ||
           node_get(&root->items[0], "package");
}

bool lock_read_toml(struct reading *reading, struct buffer *text, struct error *error)
{
    AUTO_TREE struct tree tree = {0};
    if (!tree_parse_toml(&tree, reading->file, buffer_text(text), error))
        return false;
    if (!is_a_lock(&tree.root))
        return fail(error,
                    "%s:1: this is not a uv.lock, pylock.toml, poetry.lock or Cargo.lock. Name "
                    "one of those. In a requirements.txt, pin a version with ==",
                    reading->file);
    const struct node *metadata = find_table(&tree.root, "[metadata]"),
                      *end = tree.root.items + tree.root.count;
    bool poetry = *tree_text(metadata, "content-hash");
    for (const struct node *table = tree.root.items; table < end; table++) {
        if (text_equal(table->text, "[[package]]") &&
            !(poetry ? read_poetry_package(reading, table, end, error)
                     : read_crate(reading, table, error)))
            return false;
    }
    reading_add_urls(reading, &tree.root);
    return true;
}
