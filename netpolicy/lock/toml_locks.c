/* uv.lock and pylock.toml, which spell out their URLs; and Cargo.lock and poetry.lock. */
#include "netpolicy/lock/load.h"

#include "base/text.h"
#include "netpolicy/lock/tree.h"

#include <stdlib.h>

static const struct node *find_table(const struct node *root, const char *header)
{
    for (size_t i = 0; i < root->count; i++)
        if (text_equal(root->items[i].text, header))
            return &root->items[i];
    return NULL;
}

/* The first Cargo.lock gave the project's own crate a table apart. */
static bool is_package(const struct node *table)
{
    return text_equal(table->text, "[[package]]") || text_equal(table->text, "[root]");
}

static bool fail_unknown(const char *file, size_t line, struct error *error)
{
    return fail(
        error,
        "%s:%zu: this is not a uv.lock, pylock.toml, poetry.lock or Cargo.lock. Name one of "
        "those. In a requirements.txt, pin a version with ==. " LOCK_BY_LEARNING,
        file, line);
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

/* Each of these is given a package's table, and the end of all the file's tables. */
typedef bool package_reader(struct reading *reading, const struct node *table,
                            const struct node *end, struct error *error);

/* Other tools have tables of this name too, with keys that cargo never writes. */
static bool check_crate(const struct node *table, struct error *error)
{
    static const char *const keys[] = {"name",         "version", "source", "checksum",
                                       "dependencies", "replace", NULL};
    if (node_get(table, "python-versions"))
        return fail_at(error, table, "no [metadata] follows Poetry's packages. " LOCK_IS_DAMAGED);
    for (size_t i = 0; i < table->count; i += 2)
        if (!text_listed(table->items[i].text, keys))
            return fail_unknown(table->file, table->items[i].line, error);
    return *tree_text(table, "version") ||
           fail_at(error, table, "this package has no version. " LOCK_IS_DAMAGED);
}

/* crates.io goes by the name of its index in git, which cargo no longer fetches. */
static bool read_crate(struct reading *reading, const struct node *table, const struct node *end,
                       struct error *error)
{
    const char *source = tree_text(table, "source");
    (void)end;
    if (!check_crate(table, error))
        return false;
    if (text_starts(source, "sparse+"))
        return add_package(reading, "crates", table, source, error);
    if (!text_starts(source, "registry+"))
        return true;
    if (!text_ends(source, "/rust-lang/crates.io-index"))
        reading_add_url(reading,
                        (struct mention){source + strlen("registry+"), .repository = true});
    return add_package(reading, "crates", table, "", error);
}

/* A package's own tables follow it. An old Poetry gave the source of an index no type. */
static bool read_poetry_package(struct reading *reading, const struct node *table,
                                const struct node *end, struct error *error)
{
    const struct node *source = NULL;
    for (const struct node *own = table + 1; own < end && !is_package(own); own++)
        if (text_equal(own->text, "[package.source]"))
            source = own;
    const char *type = tree_text(source, "type");
    if (*type && !text_equal(type, "legacy"))
        return true;
    return add_package(reading, "pypi", table, tree_text(source, "url"), error);
}

static bool read_uv_package(struct reading *reading, const struct node *table,
                            const struct node *end, struct error *error)
{
    (void)reading;
    (void)end;
    return node_get(table, "source") ||
           fail_at(error, table, "this package has no source. " LOCK_IS_DAMAGED);
}

/* uv writes {name = NAME}, and cargo a text that starts with the name. */
static bool check_needs_of(const struct node *table, const struct map *names, struct error *error)
{
    const struct node *needs = node_get(table, "dependencies");
    for (size_t i = 0; needs && needs->kind == NODE_LIST && i < needs->count; i++) {
        const struct node *need = &needs->items[i];
        const char *text = need->kind == NODE_TEXT ? need->text : tree_text(need, "name");
        AUTO_FREE char *name = xstrndup(text, strcspn(text, " "));
        if (!map_get(names, name))
            return fail_at(error, need, "%s has no [[package]] of its own. " LOCK_IS_DAMAGED, name);
    }
    return true;
}

/* A file that was cut between two tables is still TOML, but lacks what the rest of it needs. */
static bool check_needs(const struct node *root, struct error *error)
{
    struct map names = {0};
    bool good = true;
    for (size_t i = 0; i < root->count; i++)
        if (is_package(&root->items[i]))
            map_put(&names, tree_text(&root->items[i], "name"), &root->items[i]);
    for (size_t i = 0; good && i < root->count; i++)
        good = !is_package(&root->items[i]) || check_needs_of(&root->items[i], &names, error);
    map_free(&names, NULL);
    return good;
}

/* pip gives a package's files tables of their own, and other tools give them keys. */
static bool check_pylock(const struct node *root, struct error *error)
{
    static const char *const sources[] = {"wheels", "sdist", "archive", "directory", "vcs"};
    const struct node *last = &root->items[root->count - 1];
    for (size_t i = 0; i < COUNT(sources); i++)
        if (node_get(last, sources[i]))
            return true;
    return !text_equal(last->text, "[[packages]]") ||
           fail_at(error, last, "this package has no source. " LOCK_IS_DAMAGED);
}

/* NULL if it is no lock that is known. */
static package_reader *choose_reader(const struct node *root)
{
    const struct node *first = find_table(root, "[[package]]");
    const struct node *source = first ? node_get(first, "source") : NULL;
    if (*tree_text(find_table(root, "[metadata]"), "content-hash"))
        return read_poetry_package;
    if (!first)
        return find_table(root, "[root]") ? read_crate : NULL;
    if (node_get(&root->items[0], "requires-python") || (source && source->kind == NODE_MAP))
        return read_uv_package;
    return read_crate;
}

static bool read_packages(struct reading *reading, const struct node *root, struct error *error)
{
    const struct node *end = root->items + root->count;
    package_reader *read = choose_reader(root);
    if (!read)
        return fail_unknown(reading->file, root->line, error);
    for (const struct node *table = root->items; table < end; table++)
        if (is_package(table) && !read(reading, table, end, error))
            return false;
    return check_needs(root, error);
}

bool lock_read_toml(struct reading *reading, struct buffer *text, struct error *error)
{
    AUTO_TREE struct tree tree = {0};
    if (!tree_parse_toml(&tree, reading->file, buffer_text(text), error))
        return false;
    if (node_get(&tree.root.items[0], "lock-version") ? !check_pylock(&tree.root, error)
                                                      : !read_packages(reading, &tree.root, error))
        return false;
    reading_add_urls(reading, &tree.root);
    return true;
}
