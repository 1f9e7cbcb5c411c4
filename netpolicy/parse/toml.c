#include "netpolicy/parse/toml.h"

#include "base/buffer.h"
#include "base/text.h"

#include <stdlib.h>
#include <unistr.h>

enum {
    DEPTH_MAX = 32
};

struct parser {
    const char *file, *at, *line_start;
    size_t line;
    struct buffer text; /* of the string or key that is being read */
};

static struct node node_here(const struct parser *parser, enum node_kind kind)
{
    return (struct node){kind, .file = parser->file, .line = parser->line,
                         .column = (size_t)(parser->at - parser->line_start) + 1};
}

static bool fail_here(const struct parser *parser, const char *expected, struct error *error)
{
    struct node place = node_here(parser, NODE_EMPTY);
    return fail_at(error, &place, "invalid TOML: expected %s. Make the lock again", expected);
}

static bool take(struct parser *parser, const char *word)
{
    bool found = text_starts(parser->at, word);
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
    if (*parser->at == '#')
        parser->at += strcspn(parser->at, "\r\n");
}

static void skip_lines(struct parser *parser)
{
    do
        skip_in_line(parser);
    while (take_newline(parser));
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
    int length = u8_uctomb(bytes, point, sizeof bytes);
    if (length <= 0 || point == 0)
        return fail_here(parser, "a character", error);
    buffer_add(&parser->text, bytes, (size_t)length);
    return true;
}

/* What follows a backslash. */
static bool read_escape(struct parser *parser, struct error *error)
{
    static const char letters[] = "btnfr\"\\", meanings[] = "\b\t\n\f\r\"\\";
    const char *letter = *parser->at ? strchr(letters, *parser->at) : NULL;
    if (letter) {
        buffer_add(&parser->text, &meanings[letter - letters], 1);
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
        buffer_add(&parser->text, parser->at, length);
        parser->at += length;
        size_t quotes = multiline ? strspn(parser->at, one) : *parser->at == *one;
        size_t closing = multiline ? strlen(three) : 1;
        buffer_add(&parser->text, parser->at, quotes < closing ? quotes : quotes - closing);
        parser->at += quotes;
        if (quotes >= closing)
            return true;
        if (quotes)
            continue;
        if (multiline && take_newline(parser))
            buffer_add_text(&parser->text, "\n");
        else if (!take(parser, "\\"))
            return fail_here(parser, "a closing quote", error);
        else if (!read_escape(parser, error))
            return false;
    }
}

static char *take_text(struct parser *parser)
{
    char *text = xstrdup(buffer_text(&parser->text));
    parser->text.length = 0;
    return text;
}

/* Adds the key's parts to the parser's text, with a dot between them. */
static bool read_key(struct parser *parser, struct error *error)
{
    static const char bare[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    for (;;) {
        parser->at += strspn(parser->at, " \t");
        size_t length = strspn(parser->at, bare);
        bool quoted = *parser->at == '"' || *parser->at == '\'';
        if (!length && !quoted)
            return fail_here(parser, "a key", error);
        if (quoted && !read_string(parser, error))
            return false;
        buffer_add(&parser->text, parser->at, length);
        parser->at += length;
        parser->at += strspn(parser->at, " \t");
        if (!take(parser, "."))
            return true;
        buffer_add_text(&parser->text, ".");
    }
}

static bool read_value(struct parser *parser, struct node *node, int depth, struct error *error);

static bool read_pair(struct parser *parser, struct node *map, int depth, struct error *error)
{
    struct node key = node_here(parser, NODE_TEXT);
    if (!read_key(parser, error))
        return false;
    if (!take(parser, "="))
        return fail_here(parser, "=", error);
    key.text = take_text(parser);
    *APPEND(map->items, map->count) = key;
    skip_in_line(parser);
    return read_value(parser, APPEND(map->items, map->count), depth, error);
}

static bool read_items(struct parser *parser, struct node *node, int depth, struct error *error)
{
    const char *closing = node->kind == NODE_LIST ? "]" : "}";
    if (depth > DEPTH_MAX)
        return fail_here(parser, "less nesting", error);
    for (skip_lines(parser); !take(parser, closing); skip_lines(parser)) {
        bool read = node->kind == NODE_LIST
                        ? read_value(parser, APPEND(node->items, node->count), depth, error)
                        : read_pair(parser, node, depth, error);
        if (!read)
            return false;
        skip_lines(parser);
        if (!take(parser, ",") && *parser->at != *closing)
            return fail_here(parser, "a comma", error);
    }
    return true;
}

static bool read_value(struct parser *parser, struct node *node, int depth, struct error *error)
{
    *node = node_here(parser, NODE_TEXT);
    if (take(parser, "[") || take(parser, "{")) {
        node->kind = parser->at[-1] == '[' ? NODE_LIST : NODE_MAP;
        return read_items(parser, node, depth + 1, error);
    }
    if (*parser->at == '"' || *parser->at == '\'') {
        bool read = read_string(parser, error);
        node->text = take_text(parser);
        return read;
    }
    size_t length = strcspn(parser->at, ",]}#\r\n");
    node->text = xstrndup(parser->at, length);
    parser->at += length;
    return length || fail_here(parser, "a value", error);
}

static bool read_header(struct parser *parser, struct node *table, struct error *error)
{
    *table = node_here(parser, NODE_MAP);
    bool array = take(parser, "[[");
    parser->at += !array;
    buffer_add_text(&parser->text, array ? "[[" : "[");
    if (!read_key(parser, error))
        return false;
    buffer_add_text(&parser->text, array ? "]]" : "]");
    table->text = take_text(parser);
    return take(parser, array ? "]]" : "]") || fail_here(parser, "a closing bracket", error);
}

static bool read_tables(struct parser *parser, struct node *root, struct error *error)
{
    struct node *table = APPEND(root->items, root->count);
    *table = node_here(parser, NODE_MAP);
    table->text = xstrdup("");
    for (skip_lines(parser); *parser->at; skip_lines(parser)) {
        bool header = *parser->at == '[';
        table = header ? APPEND(root->items, root->count) : table;
        if (!(header ? read_header(parser, table, error) : read_pair(parser, table, 0, error)))
            return false;
        skip_in_line(parser);
        if (*parser->at && !take_newline(parser))
            return fail_here(parser, "the end of the line", error);
    }
    return true;
}

bool toml_parse(struct node *root, const char *file, const char *text, struct error *error)
{
    struct parser parser = {file, text, text, .line = 1};
    *root = node_here(&parser, NODE_LIST);
    bool read = read_tables(&parser, root, error);
    buffer_free(&parser.text);
    return read;
}
