/*
 * A YAML document as a tree whose nodes know their place in the file. It refuses what libyaml
 * lets through: duplicate keys, unbounded depth, aliases, tags and a second document.
 */
#pragma once

#include "base/error.h"
#include "netpolicy/parse/findings.h"

enum node_kind {
    NODE_EMPTY,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP
};

struct node {
    enum node_kind kind;
    bool quoted;
    char *text;
    struct node *items; /* a map's are key, value, key, value... */
    size_t count;
    const char *file;
    size_t line, column;
    struct findings *findings; /* takes every fault; or NULL, to stop at the first */
};

/* A tree takes far more memory than its text. The keys of maps are not counted. */
enum {
    DOCUMENT_VALUES_MAX = 6000000
};

/* `file` names the text in messages, and must outlive the tree. Free the root even on failure. */
MUST_CHECK bool document_parse(struct node *root, const char *file, const void *text, size_t size,
                               struct findings *findings, struct error *error);

/* For another tool's file, which may nest deeper. The root is the list of its documents. */
MUST_CHECK bool document_parse_foreign(struct node *list, const char *file, const void *text,
                                       size_t size, struct findings *findings, struct error *error);

#define AUTO_NODE __attribute__((cleanup(node_free)))
void node_free(struct node *node);

/* After a fault: whether to look for more. If so, the fault has joined the node's findings. */
bool node_carry_on(const struct node *node, const struct error *error);

/* FILE:LINE:COLUMN, on the heap. */
char *node_place(const struct node *node);

/* Put the node's place before a new message, or before the one that `error` already holds. */
#define fail_at(error, node, ...) (error_set((error), __VA_ARGS__), fail_place((error), (node)))
#define fail_place(error, node) \
    fail_context((error), "%s:%zu:%zu", (node)->file, (node)->line, (node)->column)

/* The value of a map's key, or NULL. */
const struct node *node_get(const struct node *map, const char *key);

typedef bool node_reader(void *into, const struct node *node, struct error *error);

/* The place of the text is put before its error. */
typedef bool text_reader(void *into, const char *text, struct error *error);

/* Appends any text to a `struct strings`. */
text_reader texts_add;

/* One row of a table that reads a map. It has one reader, or none if the key is only allowed. */
struct field {
    const char *key;
    node_reader *read;  /* any value */
    node_reader *each;  /* each item of a list, as in node_read_list */
    text_reader *text;  /* a single text */
    text_reader *texts; /* as in node_read_texts */
};

/* Reads the keys in the table's order, after refusing any that the table lacks. */
MUST_CHECK bool node_read_map(const struct node *map, const char *what, const struct field *fields,
                              size_t count, void *into, struct error *error);

MUST_CHECK bool node_expect_text(const struct node *node, const char *what, struct error *error);

/* Calls `read` on each item of a list, which may be empty or have no value. */
MUST_CHECK bool node_read_list(const struct node *list, const char *what, node_reader *read,
                               void *into, struct error *error);

/* Calls `read` on each text of a list, or on a lone text. An empty list is refused. */
MUST_CHECK bool node_read_texts(const struct node *node, const char *what, text_reader *read,
                                void *into, struct error *error);
