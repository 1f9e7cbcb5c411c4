/* The names of Python's and npm's files, which start with the package and its version. */
#include "proxy/inspect/lock/locked.h"

#include "base/text.h"

#include <ctype.h>

enum {
    VERSION_MAX = 256
};

static bool is_separator(char character)
{
    return character == '-' || character == '_' || character == '.';
}

/* What follows the name and a dash, or NULL. Case and the kind of separator do not count. */
static const char *after_name(const char *name, const char *end, const char *file)
{
    while (name < end) {
        if (is_separator(*name) && is_separator(*file)) {
            name += strspn(name, "-_.");
            file += strspn(file, "-_.");
        } else if (tolower((uint8_t)*name++) != tolower((uint8_t)*file++)) {
            return NULL;
        }
    }
    return *file == '-' ? file + 1 : NULL;
}

/* Zeros at the end of a run of numbers mean nothing. */
static void drop_zeros(struct buffer *out)
{
    while (text_ends(buffer_text(out), " 0"))
        out->length -= strlen(" 0");
}

static void add_word(const char *word, struct buffer *out)
{
    static const char *const synonyms[][2] = {{"alpha", "a"}, {"beta", "b"},     {"c", "rc"},
                                              {"pre", "rc"},  {"preview", "rc"}, {"r", "post"},
                                              {"rev", "post"}};
    for (size_t i = 0; i < COUNT(synonyms); i++)
        if (text_equal(word, synonyms[i][0]))
            word = synonyms[i][1];
    drop_zeros(out);
    buffer_format(out, " %s", word);
}

static void add_release(const char *at, struct buffer *out)
{
    at += *at == 'v';
    at += text_starts(at, "0!") ? strlen("0!") : 0;
    while (*at) {
        size_t digits = strspn(at, "0123456789"),
               letters = strspn(at, "abcdefghijklmnopqrstuvwxyz");
        AUTO_FREE char *word = xstrndup(at, letters ? letters : 1);
        if (digits) {
            size_t zeros = size_min(strspn(at, "0"), digits - 1);
            buffer_format(out, " %.*s", (int)(digits - zeros), at + zeros);
        } else if (!is_separator(*at)) {
            add_word(word, out);
        }
        at += digits ? digits : strlen(word);
        /* 1.0-1 is 1.0.post1, and an old wheel spells it 1.0_1. */
        if (digits && (*at == '-' || *at == '_') && isdigit((uint8_t)at[1]))
            add_word("post", out);
    }
    drop_zeros(out);
}

static int dot_for_separator(int character)
{
    return is_separator((char)character) ? '.' : character;
}

/* One spelling for the versions that PEP 440 calls equal, such as 1.0-RC1 and 1.0.0rc1. */
static char *canonical(const char *version, size_t length)
{
    AUTO_FREE char *lower = text_map(xstrndup(version, length), tolower);
    AUTO_BUFFER struct buffer out = {0};
    char *local = lower;
    add_release(strsep(&local, "+"), &out);
    return xformat("%s+%s", buffer_text(&out), local ? text_map(local, dot_for_separator) : "");
}

/* The length of the version that `rest` starts with; or 0 if the file is of no known kind. */
static size_t version_length(const char *rest)
{
    static const char *const archives[] = {".tar.gz", ".tgz", ".zip", ".tar.bz2", ".tar.xz"};
    if (text_ends(rest, ".whl"))
        return strcspn(rest, "-");
    for (size_t i = 0; i < COUNT(archives); i++)
        if (text_ends(rest, archives[i]))
            return strlen(rest) - strlen(archives[i]);
    return 0;
}

static bool names_file(const char *package, const char *end, const char *file)
{
    const char *at = memrchr(package, '@', (size_t)(end - package));
    const char *slash = at ? memrchr(package, '/', (size_t)(at - package)) : NULL;
    const char *rest = at ? after_name(slash ? slash + 1 : package, at, file) : NULL;
    size_t length = rest ? version_length(rest) : 0;
    if (length == 0 || length > VERSION_MAX)
        return false;
    /* A pin with no local part, such as +cpu, takes a file with any. */
    if (!memchr(at, '+', (size_t)(end - at)))
        length = size_min(length, strcspn(rest, "+"));
    /* To npm, 1.0.0-0 is not 1.0.0, and 1.0.0-beta is not 1.0.0-b. */
    if (text_ends(rest, ".tgz"))
        return length == (size_t)(end - at - 1) && strncmp(rest, at + 1, length) == 0;
    AUTO_FREE char *locked = canonical(at + 1, (size_t)(end - at - 1));
    AUTO_FREE char *found = canonical(rest, length);
    return text_equal(locked, found);
}

bool versions_name_file(const char *versions, const char *file)
{
    for (const char *end; *versions; versions = end + (*end == ' ')) {
        end = strchrnul(versions, ' ');
        if (names_file(versions, end, file))
            return true;
    }
    return false;
}
