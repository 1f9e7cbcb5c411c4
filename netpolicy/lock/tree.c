#include "netpolicy/lock/tree.h"

#include "base/buffer.h"
#include "base/text.h"
#include "netpolicy/lock/load.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistr.h>

enum {
    DEPTH_MAX = 256,
    CHUNK_SIZE = 2 << 20 /* one huge page */
};

struct parser {
    const char *file, *at, *line_start;
    size_t line;
    bool json;
    size_t values;
    struct obstack *memory; /* a string grows here while it is read */
    struct buffer items;    /* the nodes of each list and map that is still open */
};

static struct node node_here(const struct parser *parser, enum node_kind kind)
{
    return (struct node){kind, .file = parser->file, .line = parser->line,
                         .column = (size_t)(parser->at - parser->line_start) + 1};
}

static bool fail_here(const struct parser *parser, const char *expected, struct error *error)
{
    struct node place = node_here(parser, NODE_EMPTY);
    return fail_at(error, &place, "invalid %s: expected %s. %s", parser->json ? "JSON" : "TOML",
                   expected, *parser->at ? "Make the lock again" : LOCK_IS_DAMAGED);
}

static bool take(struct parser *parser, const char *word)
{
    bool found = *parser->at == *word && (!word[1] || text_starts(parser->at, word));
    parser->at += found ? strlen(word) : 0;
    return found;
}

static bool take_newline(struct parser *parser)
{
    if (!take(parser, "\r\n") && !take(parser, "\n") && !take(parser, "\r"))
        return false;
    parser->line++;
    parser->line_start = parser->at;
    return true;
}

static void skip_in_line(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t");
    if (*parser->at == '#' || (parser->at[0] == '/' && parser->at[1] == '/'))
        parser->at += strcspn(parser->at, "\r\n");
}

static void skip_lines(struct parser *parser)
{
    do
        skip_in_line(parser);
    while (take_newline(parser));
}

/* glibc's macros keep sizes in an int, and align a pointer by adding it to NULL. */
#pragma GCC diagnostic ignored "-Wsign-conversion"
#define FINISHES_OBJECT __attribute__((no_sanitize("pointer-overflow")))

static void add_text(const struct parser *parser, const char *text, size_t length)
{
    obstack_grow(parser->memory, text, (int)length);
}

FINISHES_OBJECT static char *take_text(const struct parser *parser)
{
    add_text(parser, "", 1);
    return obstack_finish(parser->memory);
}

static void push_item(struct parser *parser, const struct node *item)
{
    buffer_add(&parser->items, item, sizeof *item);
}

/* Gives the node the items that were pushed since there were `start` bytes of them. */
FINISHES_OBJECT static void take_items(struct parser *parser, struct node *node, size_t start)
{
    size_t size = parser->items.length - start;
    node->count = size / sizeof *node;
    node->items = size ? obstack_copy(parser->memory, parser->items.data + start, (int)size) : NULL;
    parser->items.length = start;
}

static bool read_code_point(struct parser *parser, size_t digits, struct error *error)
{
    ucs4_t point = 0;
    uint8_t bytes[4];
    for (size_t i = 0; i < digits; i++) {
        int digit = text_hex_digit(*parser->at);
        if (digit < 0)
            return fail_here(parser, "a hexadecimal digit", error);
        point = point << 4 | (ucs4_t)digit;
        parser->at++;
    }
    /* No URL holds a NUL, or the half of a surrogate pair. */
    int length = point ? u8_uctomb(bytes, point, sizeof bytes) : 0;
    add_text(parser, length > 0 ? (char *)bytes : "?", length > 0 ? (size_t)length : 1);
    return true;
}

/* What follows a backslash. */
static bool read_escape(struct parser *parser, struct error *error)
{
    static const char letters[] = "btnfr\"\\/", meanings[] = "\b\t\n\f\r\"\\/";
    const char *letter = *parser->at ? strchr(letters, *parser->at) : NULL;
    if (letter) {
        add_text(parser, &meanings[letter - letters], 1);
        parser->at++;
        return true;
    }
    if (take(parser, "u"))
        return read_code_point(parser, 4, error);
    if (take(parser, "U"))
        return read_code_point(parser, 8, error);
    parser->at += strspn(parser->at, " \t");
    if (!take_newline(parser))
        return fail_here(parser, "an escape", error);
    do
        parser->at += strspn(parser->at, " \t");
    while (take_newline(parser));
    return true;
}

/* Adds the string that starts here to the parser's text. */
static bool read_string(struct parser *parser, struct error *error)
{
    bool literal = *parser->at == '\'';
    const char *three = literal ? "'''" : "\"\"\"", *one = three + 2;
    bool multiline = take(parser, three);
    if (multiline)
        take_newline(parser);
    else
        parser->at++;
    for (;;) {
        size_t length = strcspn(parser->at, literal ? "'\r\n" : "\"\\\r\n");
        add_text(parser, parser->at, length);
        parser->at += length;
        size_t quotes = multiline ? strspn(parser->at, one) : *parser->at == *one;
        size_t closing = multiline ? strlen(three) : 1;
        add_text(parser, parser->at, quotes < closing ? quotes : quotes - closing);
        parser->at += quotes;
        if (quotes >= closing)
            return true;
        if (quotes)
            continue;
        if (multiline && take_newline(parser))
            add_text(parser, "\n", 1);
        else if (!take(parser, "\\"))
            return fail_here(parser, "a closing quote", error);
        else if (!read_escape(parser, error))
            return false;
    }
}

static bool is_bare(char character)
{
    return (isascii(character) && isalnum(character)) || character == '_' || character == '-';
}

/* Adds the key's parts to the parser's text, with a dot between them. */
static bool read_key(struct parser *parser, struct error *error)
{
    for (;;) {
        parser->at += strspn(parser->at, " \t");
        size_t length = 0;
        while (is_bare(parser->at[length]))
            length++;
        bool quoted = *parser->at == '"' || *parser->at == '\'';
        if (!length && !quoted)
            return fail_here(parser, "a key", error);
        if (quoted && !read_string(parser, error))
            return false;
        add_text(parser, parser->at, length);
        parser->at += length;
        parser->at += strspn(parser->at, " \t");
        if (!take(parser, "."))
            return true;
        add_text(parser, ".", 1);
    }
}

/* Each of these pushes what it has read. */
static bool read_value(struct parser *parser, int depth, struct error *error);

static bool read_pair(struct parser *parser, int depth, struct error *error)
{
    struct node key = node_here(parser, NODE_TEXT);
    const char *separator = parser->json ? ":" : "=";
    if (!read_key(parser, error))
        return false;
    key.text = take_text(parser);
    push_item(parser, &key);
    skip_lines(parser);
    if (!take(parser, separator))
        return fail_here(parser, separator, error);
    (parser->json ? skip_lines : skip_in_line)(parser);
    return read_value(parser, depth, error);
}

static bool read_items(struct parser *parser, struct node *node, int depth, struct error *error)
{
    const char *closing = node->kind == NODE_LIST ? "]" : "}";
    size_t start = parser->items.length;
    if (depth > DEPTH_MAX)
        return fail_here(parser, "less nesting", error);
    for (skip_lines(parser); !take(parser, closing); skip_lines(parser)) {
        if (!(node->kind == NODE_LIST ? read_value : read_pair)(parser, depth, error))
            return false;
        skip_lines(parser);
        if (!take(parser, ",") && *parser->at != *closing)
            return fail_here(parser, "a comma", error);
    }
    take_items(parser, node, start);
    return true;
}

static bool read_word(struct parser *parser, struct error *error)
{
    size_t length = strcspn(parser->at, ",]}#\r\n");
    while (length && isblank((uint8_t)parser->at[length - 1]))
        length--;
    add_text(parser, parser->at, length);
    parser->at += length;
    return length || fail_here(parser, "a value", error);
}

static bool read_value(struct parser *parser, int depth, struct error *error)
{
    struct node node = node_here(parser, NODE_TEXT);
    if (++parser->values > DOCUMENT_VALUES_MAX)
        return fail_at(error, &node,
                       "a lock file may have %d values at most. Lock only what this "
                       "job installs",
                       DOCUMENT_VALUES_MAX);
    if (take(parser, "[") || take(parser, "{")) {
        node.kind = parser->at[-1] == '[' ? NODE_LIST : NODE_MAP;
        if (!read_items(parser, &node, depth + 1, error))
            return false;
    } else {
        node.quoted = *parser->at == '"' || *parser->at == '\'';
        if (!(node.quoted ? read_string : read_word)(parser, error))
            return false;
        node.text = take_text(parser);
    }
    push_item(parser, &node);
    return true;
}

static bool read_header(struct parser *parser, struct error *error)
{
    bool array = take(parser, "[[");
    parser->at += !array;
    add_text(parser, "[[", array ? 2 : 1);
    if (!read_key(parser, error))
        return false;
    add_text(parser, "]]", array ? 2 : 1);
    return take(parser, array ? "]]" : "]") || fail_here(parser, "a closing bracket", error);
}

static bool end_line(struct parser *parser, struct error *error)
{
    skip_in_line(parser);
    if (*parser->at && !take_newline(parser))
        return fail_here(parser, "the end of the line", error);
    skip_lines(parser);
    return true;
}

static bool read_table(struct parser *parser, bool has_header, struct error *error)
{
    struct node table = node_here(parser, NODE_MAP);
    size_t start = parser->items.length;
    if (has_header && !(read_header(parser, error) && end_line(parser, error)))
        return false;
    table.text = take_text(parser);
    while (*parser->at && *parser->at != '[')
        if (!read_pair(parser, 0, error) || !end_line(parser, error))
            return false;
    take_items(parser, &table, start);
    push_item(parser, &table);
    return ++parser->values <= DOCUMENT_VALUES_MAX || fail_here(parser, "fewer tables", error);
}

/* With small pages, a large lock spends a tenth of its time on their faults. */
static void *allocate_chunk(long size)
{
    size_t rounded = ((size_t)size + CHUNK_SIZE - 1) / CHUNK_SIZE * CHUNK_SIZE;
    void *chunk = allocated(aligned_alloc(CHUNK_SIZE, rounded));
    madvise(chunk, rounded, MADV_HUGEPAGE);
    return chunk;
}

static struct parser begin(struct tree *tree, const char *file, const char *text, bool json)
{
    struct parser parser = {file, text, text, 1, json, .memory = &tree->memory};
    obstack_specify_allocation(&tree->memory, CHUNK_SIZE, 0, allocate_chunk, free);
    tree->root = node_here(&parser, NODE_LIST);
    skip_lines(&parser);
    return parser;
}

bool tree_parse_toml(struct tree *tree, const char *file, const char *text, struct error *error)
{
    struct parser parser = begin(tree, file, text, false);
    bool read = read_table(&parser, false, error);
    while (read && *parser.at)
        read = read_table(&parser, true, error);
    if (read)
        take_items(&parser, &tree->root, 0);
    buffer_free(&parser.items);
    return read;
}

bool tree_parse_json(struct tree *tree, const char *file, const char *text, struct error *error)
{
    struct parser parser = begin(tree, file, text, true);
    bool read = read_value(&parser, 0, error) && end_line(&parser, error) &&
                (!*parser.at || fail_here(&parser, "the end of the file", error));
    if (read)
        memcpy(&tree->root, parser.items.data, sizeof tree->root);
    buffer_free(&parser.items);
    return read;
}

void tree_free(struct tree *tree)
{
    if (tree->root.file)
        obstack_free(&tree->memory, NULL);
}

const char *tree_text(const struct node *map, const char *key)
{
    const struct node *value = map ? node_get(map, key) : NULL;
    return value && value->kind == NODE_TEXT ? value->text : "";
}
