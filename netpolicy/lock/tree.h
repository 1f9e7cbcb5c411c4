/*
 * A lock file in TOML or JSON, as a tree. Debian 12 has no TOML library for C. An object of JSON is
 * an inline table with colons, so the same code reads both, in a third of the time that Jansson
 * takes over a large lock. Keys are not checked for repeats, and a number, a date or a boolean is
 * left as its text.
 */
#pragma once

#include "netpolicy/parse/document.h"

#include <obstack.h>

struct tree {
    /* For TOML, a list of the file's tables, in order, each a map. A table's `text` is its header
     * with the brackets, such as [[package]], and is empty for the keys before any header. */
    struct node root;
    struct obstack memory;
};

#define AUTO_TREE __attribute__((cleanup(tree_free)))
void tree_free(struct tree *tree);

/* Free the tree even on failure. */
MUST_CHECK bool tree_parse_toml(struct tree *tree, const char *file, const char *text,
                                struct error *error);
MUST_CHECK bool tree_parse_json(struct tree *tree, const char *file, const char *text,
                                struct error *error);

/* The text that a map has under a key, or "". The map may be NULL. */
const char *tree_text(const struct node *map, const char *key);
