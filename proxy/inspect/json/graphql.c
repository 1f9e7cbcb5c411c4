/*
 * Only a definition's first word says what it does. So this finds where each definition ends, by
 * its tokens and brackets, and refuses the spellings on which parsers are known to differ.
 */
#include "proxy/inspect/json/graphql.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define BLOCK_QUOTE "\"\"\""

enum {
    DEPTH_MAX = 256,
    NOTED_MAX = 16,
    NAME_NOTED_MAX = 64
};

enum kind {
    KIND_BAD,
    KIND_END,
    KIND_NAME = 'n',
    KIND_VALUE = 'v', /* any other kind is the punctuator itself */
};

struct lexer {
    const char *at;
    int kind; /* of the current token */
    const char *start;
    const char *doubted; /* from where another parser may find other tokens; or NULL */
};

static bool is_name_character(char character)
{
    return isascii(character) && (isalnum(character) || character == '_');
}

/* Some parsers end a line at these, and others do not. */
static bool is_odd(const char *at)
{
    if ((uint8_t)*at < ' ')
        return *at != '\t' && *at != '\n' && !text_starts(at, "\r\n");
    return text_starts(at, "\u2028") || text_starts(at, "\u2029") || text_starts(at, "\xc2\x85");
}

/* Section 2.1.7. */
static const char *skip_ignored(const char *at)
{
    for (at += strspn(at, " \t\r\n,"); *at == '#'; at += strspn(at, " \t\r\n,"))
        at = strchrnul(at, '\n');
    return at;
}

/* Section 2.9.4. Both give what follows the string, or NULL. */
static const char *skip_string(const char *at)
{
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        if (*at == '\\' && (!*++at || !strchr("\"\\/bfnrtu", *at)))
            return NULL;
    return *at == '"' ? at + 1 : NULL;
}

/*
 * Parsers differ on where one ends if it has a quote or a backslash, and those from before block
 * strings read one as several strings. So what follows either of those could be read as code.
 */
static const char *skip_block_string(struct lexer *lexer, const char *at)
{
    for (at += strlen(BLOCK_QUOTE); *at && !text_starts(at, BLOCK_QUOTE); at++) {
        if (!lexer->doubted && (*at == '"' || *at == '\\'))
            lexer->doubted = at;
        at += text_starts(at, "\\" BLOCK_QUOTE) ? strlen(BLOCK_QUOTE) : 0;
    }
    if (!lexer->doubted && *at && at[strlen(BLOCK_QUOTE)] == '"')
        lexer->doubted = at;
    return *at ? at + strlen(BLOCK_QUOTE) : NULL;
}

static const char *skip_word(const char *at)
{
    while (is_name_character(*at))
        at++;
    return at;
}

static void advance(struct lexer *lexer)
{
    const char *at = lexer->start = skip_ignored(lexer->at);
    if (!*at) {
        lexer->kind = KIND_END;
    } else if (*at == '"') {
        lexer->kind = KIND_VALUE;
        at = text_starts(at, BLOCK_QUOTE) ? skip_block_string(lexer, at) : skip_string(at);
    } else if (is_name_character(*at)) {
        lexer->kind = isdigit(*at) ? KIND_VALUE : KIND_NAME;
        at = skip_word(at);
    } else {
        lexer->kind = (uint8_t)*at;
        at = strchr("!$&()+-.:=@[]{|}", *at) ? at + 1 : NULL;
    }
    if (at)
        lexer->at = at;
    else
        lexer->kind = KIND_BAD;
}

static bool take(struct lexer *lexer, int kind)
{
    if (lexer->kind != kind)
        return false;
    advance(lexer);
    return true;
}

static bool is_word(const struct lexer *lexer, const char *word)
{
    return lexer->kind == KIND_NAME && (size_t)(lexer->at - lexer->start) == strlen(word) &&
           text_starts(lexer->start, word);
}

/* From an opening bracket to past its match. */
static bool skip_brackets(struct lexer *lexer)
{
    static const char opening[] = "([{", closing[] = ")]}";
    char expected[DEPTH_MAX];
    size_t depth = 0;
    do {
        if (lexer->kind == KIND_BAD || lexer->kind == KIND_END)
            return false;
        const char *opens = strchr(opening, lexer->kind);
        if (opens && depth == DEPTH_MAX)
            return false;
        if (opens)
            expected[depth++] = closing[opens - opening];
        else if (strchr(closing, lexer->kind) && (!depth || expected[--depth] != lexer->kind))
            return false;
        advance(lexer);
    } while (depth);
    return true;
}

static bool skip_any_arguments(struct lexer *lexer)
{
    return lexer->kind != '(' || skip_brackets(lexer);
}

/* Its directives, and then its selections. */
static bool skip_rest(struct lexer *lexer)
{
    while (take(lexer, '@'))
        if (!take(lexer, KIND_NAME) || !skip_any_arguments(lexer))
            return false;
    return lexer->kind == '{' && skip_brackets(lexer);
}

/* Section 2.3. */
static bool skip_query(struct lexer *lexer, struct strings *operations)
{
    if (lexer->kind != '{')
        advance(lexer);
    size_t length = lexer->kind == KIND_NAME ? (size_t)(lexer->at - lexer->start) : 0;
    if (operations->count < NOTED_MAX)
        strings_adopt(operations, xformat("query%s%.*s", length ? " " : "",
                                          (int)size_min(length, NAME_NOTED_MAX), lexer->start));
    take(lexer, KIND_NAME);
    return skip_any_arguments(lexer) && skip_rest(lexer);
}

/* Section 2.8. */
static bool skip_fragment(struct lexer *lexer)
{
    advance(lexer);
    return take(lexer, KIND_NAME) && is_word(lexer, "on") && take(lexer, KIND_NAME) &&
           take(lexer, KIND_NAME) && skip_rest(lexer);
}

const char *graphql_find_fault(const char *document, struct strings *operations)
{
    struct lexer lexer = {.at = document};
    for (const char *at = document; *at; at++)
        if (is_odd(at))
            return "its document has a control character, or an unusual end of a line";
    advance(&lexer);
    do {
        if (is_word(&lexer, "mutation"))
            return "it has a mutation";
        if (is_word(&lexer, "subscription"))
            return "it has a subscription";
        bool is_query = lexer.kind == '{' || is_word(&lexer, "query");
        if (is_query ? !skip_query(&lexer, operations)
                     : !is_word(&lexer, "fragment") || !skip_fragment(&lexer))
            return "its document is malformed";
    } while (lexer.kind != KIND_END);
    if (lexer.doubted &&
        (strstr(lexer.doubted, "mutation") || strstr(lexer.doubted, "subscription")))
        return "some parsers would end a block string early, and could find a mutation after it";
    return NULL;
}
