/*
 * A page is not parsed, but split into words at quotes, brackets and spaces. A link is the word
 * after href= in HTML, or after one of a few keys in JSON. A word that is wrongly taken for one
 * gives only a URL that the server wrote.
 */
#include "proxy/inspect/inspection.h"

#include "base/net/url.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>

#define CARGO_CONFIG "/config.json"

struct link_scan {
    struct buffer word;
    enum {
        AFTER_OTHER,
        AFTER_HREF,
        AFTER_KEY,
        AFTER_DL
    } after;
};

void links_free(struct link_scan *scan)
{
    if (scan)
        buffer_free(&scan->word);
    free(scan);
}

/* The entries under the same folder as cargo's config.json run from *first to the result. */
static size_t find_crates(const struct lock *lock, const char *config, size_t *first)
{
    AUTO_FREE char *key = url_key(config);
    if (!text_ends(key, CARGO_CONFIG))
        return *first = 0;
    char *end = strrchr(key, '/');
    end[1] = '\0';
    *first = lock_seek(lock, key);
    end[0]++;
    return lock_seek(lock, key);
}

bool links_are_sought(const struct inspection *inspection, const char *url)
{
    if (text_ends(url, GIT_FETCH_PATH))
        return false;
    return lock_find(&inspection->policy->lock, url)->links || text_ends(url, CARGO_CONFIG);
}

static void replace_all(char **text, const char *mark, const char *value)
{
    AUTO_BUFFER struct buffer out = {0};
    const char *rest = *text;
    for (const char *at; (at = strstr(rest, mark)); rest = at + strlen(mark))
        buffer_format(&out, "%.*s%s", (int)(at - rest), rest, value);
    text_replace(text, xformat("%s%s", buffer_text(&out), rest));
}

/* The Cargo Book, "Index Format". `folder` is that of the crate's file in the index. */
static char *fill_download(const char *pattern, const char *name, const char *version,
                           const char *folder)
{
    char *url = xformat("%s%s", pattern, strchr(pattern, '{') ? "" : "/{crate}/{version}/download");
    AUTO_FREE char *prefix = xstrdup(folder);
    size_t skipped = strlen(name) == 3 ? strlen("3/") : 0;
    for (size_t i = skipped, letter = 0; strlen(name) >= 3 && prefix[i] && name[letter]; i++)
        if (prefix[i] != '/')
            prefix[i] = name[letter++];
    replace_all(&url, "{crate}", name);
    replace_all(&url, "{version}", version);
    replace_all(&url, "{prefix}", prefix);
    replace_all(&url, "{lowerprefix}", folder);
    return url;
}

static void issue_crate(const struct inspection *inspection, const char *page,
                        const struct lock_entry *entry, const char *pattern, const char *folder)
{
    AUTO_FREE char *versions = xstrdup(entry->links);
    for (char *rest = versions, *version; (version = strsep(&rest, " "));) {
        const char *name = strsep(&version, "@");
        AUTO_FREE char *reference = fill_download(pattern, name, version ? version : "", folder);
        AUTO_FREE char *url = inspection_resolve(inspection, page, reference);
        if (url)
            locked_issue_for(inspection, entry->url, url, false);
    }
}

/* cargo's index has no links. Its config.json says where each crate is downloaded from. */
static void issue_crates(struct inspection *inspection, const char *page, const char *pattern)
{
    const struct lock *lock = &inspection->policy->lock;
    const char *config = inspection->locked.root;
    size_t first, end = find_crates(lock, config, &first);
    size_t base = (size_t)(strrchr(config, '/') + 1 - config);
    for (const struct lock_entry *entry = lock->entries + first; first < end; first++, entry++) {
        if (!entry->links || strncmp(entry->url, config, base) != 0)
            continue;
        const char *file = entry->url + base, *slash = strrchr(file, '/');
        AUTO_FREE char *folder = xstrndup(file, slash ? (size_t)(slash - file) : 0);
        issue_crate(inspection, page, entry, pattern, folder);
    }
    inspection->locked.is_index = false;
}

/* PEP 658 puts a wheel's metadata beside it. pip adds the ending after any query, and uv before. */
static void issue_file(struct inspection *inspection, const char *url)
{
    size_t length = strcspn(url, "?");
    AUTO_FREE char *after_path = xformat("%.*s.metadata%s", (int)length, url, url + length);
    AUTO_FREE char *after_query = xformat("%s.metadata", url);
    locked_issue(inspection, url, false);
    locked_issue(inspection, after_path, false);
    if (url[length])
        locked_issue(inspection, after_query, false);
}

static void take_link(struct inspection *inspection, const char *page, const char *reference)
{
    const struct lock_entry *root = lock_find(&inspection->policy->lock, inspection->locked.root);
    size_t end = strcspn(reference, "?#");
    const char *slash = memrchr(reference, '/', end), *start = slash ? slash + 1 : reference;
    AUTO_FREE char *file = url_unescape(start, (size_t)(reference + end - start));
    if (!root || !root->links || !versions_name_file(root->links, file))
        return;
    AUTO_FREE char *url = inspection_resolve(inspection, page, reference);
    if (url)
        issue_file(inspection, url);
}

/* Undoes, in place, the escapes that servers use for the characters of a URL. */
static char *unescape(char *word, bool html)
{
    char *out = word, *end;
    for (char *at = word; *at; at = end) {
        unsigned long code = (uint8_t)*at;
        char digits[5] = "";
        end = at + 1;
        if (html && text_starts(at, "&amp;")) {
            end = at + strlen("&amp;");
        } else if (html && text_starts(at, "&#")) {
            bool hex = tolower((uint8_t)at[2]) == 'x';
            code = strtoul(at + 2 + hex, &end, hex ? 16 : 10);
            end += *end == ';';
        } else if (!html && text_starts(at, "\\u") && strnlen(at, 6) == 6) {
            code = strtoul(memcpy(digits, at + 2, 4), NULL, 16);
            end = at + 6;
        } else if (!html && text_starts(at, "\\/")) {
            code = (uint8_t)*end++;
        }
        *out++ = (char)(code && code <= UINT8_MAX ? code : '?');
    }
    *out = '\0';
    return word;
}

static void take_word(struct inspection *inspection, const char *page, char *word)
{
    static const char href[] = "href=";
    struct link_scan *scan = inspection->locked.scan;
    if (text_equal(word, ":") || text_equal(word, "="))
        return;
    if (strncasecmp(word, href, strlen(href)) == 0 && word[strlen(href)])
        take_link(inspection, page, unescape(word + strlen(href), true));
    else if (scan->after == AFTER_DL)
        issue_crates(inspection, page, unescape(word, false));
    else if (scan->after != AFTER_OTHER)
        take_link(inspection, page, unescape(word, scan->after == AFTER_HREF));
    scan->after = AFTER_OTHER;
    if (strcasecmp(word, href) == 0 || strcasecmp(word, "href") == 0)
        scan->after = AFTER_HREF;
    else if (text_equal(word, "url") || text_equal(word, "tarball"))
        scan->after = AFTER_KEY;
    else if (text_equal(word, "dl") && text_ends(inspection->locked.root, CARGO_CONFIG))
        scan->after = AFTER_DL;
}

void links_scan(struct inspection *inspection, const char *page, const struct buffer *data)
{
    struct locked *locked = &inspection->locked;
    if (!locked->scan)
        locked->scan = xalloc(sizeof *locked->scan);
    struct buffer *word = &locked->scan->word;
    for (size_t start = 0, end; locked->is_index && start < data->length; start = end + 1) {
        for (end = start; end < data->length && data->data[end] > ' '; end++)
            if (data->data[end] && strchr("\"'<>", data->data[end]))
                break;
        buffer_add(word, data->data + start, size_min(end - start, LOCK_URL_MAX - word->length));
        if (end == data->length || word->length == 0)
            continue;
        if (word->length < LOCK_URL_MAX)
            take_word(inspection, page, buffer_text(word));
        word->length = 0;
    }
}
