#include "netpolicy/path.h"

#include "base/buffer.h"
#include "base/net/url.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    UNESCAPE_ROUNDS = 3
};

static char *unescape_unreserved(const char *text, size_t length)
{
    char *plain = xalloc(length + 1), *out = plain;
    for (size_t i = 0; i < length; i++) {
        int byte = url_escaped_byte(text + i, length - i);
        if (byte < 0)
            *out++ = text[i];
        else if (byte && byte < 128 && (isalnum(byte) || strchr("-._~", byte)))
            *out++ = (char)byte;
        else
            out = mempcpy(out,
                          (char[]){'%', (char)toupper(text[i + 1]), (char)toupper(text[i + 2])}, 3);
        i += byte < 0 ? 0 : 2;
    }
    return plain;
}

char *path_normalise(const char *path, size_t length)
{
    AUTO_FREE char *plain = unescape_unreserved(path, length);
    char *normal = xalloc(length + 2), *out = normal, *rest = plain + 1;
    for (const char *segment; (segment = strsep(&rest, "/"));) {
        bool up = text_equal(segment, ".."), dots = up || text_equal(segment, ".");
        while (up && out > normal && *--out != '/')
            ;
        if (!dots || !rest)
            *out++ = '/';
        if (!dots)
            out = stpcpy(out, segment);
    }
    *out = '\0';
    return normal;
}

char *path_spell(const char *normal)
{
    char *spelled = xalloc(3 * strlen(normal) + 1), *out = spelled;
    for (const char *at = normal; *at; at++) {
        size_t length = strnlen(at, 3);
        AUTO_FREE char *again = unescape_unreserved(at, length);
        *out++ = *at;
        if (text_starts(at, "/..") || strncmp(again, at, length) != 0) {
            *out++ = '%';
            text_hex(out, ++at, 1);
            out += 2;
        }
    }
    return spelled;
}

static char *unescape_fully(const char *path)
{
    char *plain = xstrdup(path);
    for (int round = 0; round < UNESCAPE_ROUNDS && strchr(plain, '%'); round++)
        text_replace(&plain, url_unescape(plain, strlen(plain)));
    return plain;
}

char *path_read_liberally(const char *path)
{
    AUTO_FREE char *plain = unescape_fully(path);
    char *liberal = xalloc(strlen(plain) + 2), *out = liberal, *rest = plain + 1;
    bool safe = true;
    for (const char *at = plain; *at; at++)
        safe &= (uint8_t)*at >= ' ';
    for (char *segment; (segment = strsep(&rest, "/\\"));) {
        segment[strcspn(segment, ";")] = '\0';
        safe &= !text_starts(segment, "..") || segment[strspn(segment, ". ")] != '\0';
        segment += text_equal(segment, ".");
        if (*segment || !rest)
            out = stpcpy(stpcpy(out, "/"), segment);
    }
    if (safe)
        return liberal;
    free(liberal);
    return NULL;
}

/* reach[i] says that the pattern so far can match the first i bytes. No input makes this slow. */
bool glob_matches(const char *pattern, const char *path, const char *separators)
{
    const char *last_star = strrchr(pattern, '*');
    if (strncmp(pattern, path, strcspn(pattern, "*?")) != 0 ||
        (last_star && !strchr(last_star, '?') && !text_ends(path, last_star + 1)))
        return false;
    size_t length = strlen(path);
    AUTO_FREE bool *reach = xalloc(length + 1);
    reach[0] = true;
    for (; *pattern; pattern++) {
        if (*pattern != '*') {
            for (size_t i = length; i > 0; i--)
                reach[i] = reach[i - 1] &&
                           (*pattern == '?' ? path[i - 1] != '/' : path[i - 1] == *pattern);
            reach[0] = false;
            continue;
        }
        bool crosses = pattern[1] == '*';
        pattern += crosses;
        for (size_t i = 1; i <= length; i++)
            reach[i] |= reach[i - 1] && (crosses || !strchr(separators, path[i - 1]));
    }
    return reach[length];
}

static bool matches_liberally(const char *pattern, const char *liberal, const char *separators)
{
    if (!strpbrk(pattern, "%;\\") && !strstr(pattern, "//") && !strstr(pattern, "/.."))
        return glob_matches(pattern, liberal, separators);
    AUTO_FREE char *read = path_read_liberally(pattern);
    return read && glob_matches(read, liberal, separators);
}

static bool any_matches(const struct strings *patterns, const char *path, const char *separators)
{
    AUTO_FREE char *liberal = path_read_liberally(path);
    bool strictly = false, liberally = false;
    for (size_t i = 0; liberal && i < patterns->count && !(strictly && liberally); i++) {
        if (patterns->items[i][0] == '!')
            continue;
        strictly = strictly || glob_matches(patterns->items[i], path, separators);
        liberally = liberally || matches_liberally(patterns->items[i], liberal, separators);
    }
    return strictly && liberally;
}

bool path_matches(const struct strings *patterns, const char *path)
{
    return any_matches(patterns, path, "/");
}

/* Servers merge slashes, so a URL may have only one after its scheme. */
static bool has_url_inside(const char *path)
{
    AUTO_FREE char *plain = unescape_fully(path);
    for (char *at = plain; (at = strchr(at, '\\'));)
        *at = '/';
    return strstr(plain, "://") || strcasestr(plain, "http:/") || strcasestr(plain, "https:/");
}

/* Some servers drop a segment's parameters before they undo escapes, and some after. */
static bool has_slash_in_parameter(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    for (char *rest = copy, *segment; (segment = strsep(&rest, "/"));) {
        AUTO_FREE char *plain = unescape_fully(segment);
        if (strpbrk(strchrnul(plain, ';'), "/\\"))
            return true;
    }
    return false;
}

static void add_reading(struct strings *readings, const char *liberal, size_t length)
{
    char *lower = text_map(xstrndup(liberal, length), tolower);
    strings_adopt(readings, lower);
    if (text_ends(lower, "/"))
        strings_adopt(readings, xstrndup(lower, length - 1));
}

/* As a server reads it that parts the segments before it undoes their escapes. On the heap. */
static char *read_by_segment(const char *path)
{
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_FREE char *copy = xstrdup(path + 1);
    for (char *rest = copy, *segment; (segment = strsep(&rest, "/"));) {
        AUTO_FREE char *plain = unescape_fully(segment);
        for (char *at = plain; (at = strpbrk(at, "/\\"));)
            *at = '_';
        buffer_format(&whole, "/%s", plain);
    }
    return path_read_liberally(buffer_text(&whole));
}

/* A front that undoes escapes and passes the path on lets the next server end it at a ? or a #. */
void path_list_readings(const char *path, struct strings *readings)
{
    AUTO_FREE char *liberal = path_read_liberally(path);
    if (!liberal || has_slash_in_parameter(path))
        return;
    AUTO_FREE char *by_segment = read_by_segment(path);
    add_reading(readings, liberal, strlen(liberal));
    if (by_segment && !text_equal(by_segment, liberal))
        add_reading(readings, by_segment, strlen(by_segment));
    for (const char *mark = "?#"; *mark; mark++)
        if (strchr(liberal, *mark))
            add_reading(readings, liberal, (size_t)(strchr(liberal, *mark) - liberal));
}

bool path_may_match(const char *pattern, const struct strings *readings)
{
    AUTO_FREE char *lower = text_map(xstrdup(pattern), tolower);
    for (size_t i = 0; i < readings->count; i++)
        if (matches_liberally(lower, readings->items[i], "/"))
            return true;
    return readings->count == 0;
}

bool path_is_excluded(const struct strings *grammar, const char *path)
{
    if (grammar->count == 0)
        return false;
    AUTO_STRINGS struct strings readings = {0};
    path_list_readings(path, &readings);
    for (size_t i = 0; i < grammar->count; i++)
        if (grammar->items[i][0] == '!' && path_may_match(grammar->items[i] + 1, &readings))
            return true;
    return readings.count == 0 || has_url_inside(path);
}

static bool is_download(const struct strings *grammar, const char *path)
{
    return !path_is_excluded(grammar, path) && path_matches(grammar, path);
}

bool path_in_grammar(const struct strings *grammar, const char *path)
{
    if (grammar->count == 0)
        return true;
    AUTO_FREE char *plain = unescape_fully(path);
    for (const char *mark = "?#"; *mark; mark++) {
        AUTO_FREE char *start = xstrndup(plain, (size_t)(strchrnul(plain, *mark) - plain));
        if (strchr(plain, *mark) && !is_download(grammar, start))
            return false;
    }
    return is_download(grammar, path);
}

/*
 * `inner` is matched as if it were a path. Only a wildcard matches its stars, and its ** becomes a
 * character that no pattern holds and that a single star does not pass.
 */
bool path_covers(const struct strings *patterns, const char *inner)
{
    if (strings_contain(patterns, inner))
        return true;
    AUTO_FREE char *path = xstrdup(inner);
    for (char *stars = path; (stars = strstr(stars, "**"));)
        *stars = '|';
    return any_matches(patterns, path, "/|");
}

/* Whether a star of one pattern can take what the other has at `at`. */
static bool takes(const char *star, const char *at)
{
    return *star == '*' && *at && (*at != '/' || star[1] == '*');
}

/* reach[j] says that `a` so far and the first j bytes of `b` can match one text. */
bool paths_overlap(const char *a, const char *b)
{
    if (strncmp(a, b, size_min(strcspn(a, "*"), strcspn(b, "*"))) != 0)
        return false;
    size_t length = strlen(b);
    AUTO_FREE bool *reach = xalloc(length + 1);
    reach[0] = true;
    for (;; a++) {
        for (size_t j = 0; j < length; j++)
            reach[j + 1] |= reach[j] && (b[j] == '*' || takes(a, b + j));
        if (!*a)
            return reach[length];
        for (size_t j = length + 1; j-- > 0;)
            reach[j] = (reach[j] && (*a == '*' || takes(b + j, a))) ||
                       (j && reach[j - 1] && *a != '*' && b[j - 1] == *a);
    }
}
