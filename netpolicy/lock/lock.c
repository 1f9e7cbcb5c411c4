#include "netpolicy/lock/lock.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/path.h"

#include <stdlib.h>

char *lock_url(bool secure, const struct target *host, const char *path)
{
    struct target shown = *host;
    if (shown.port == (secure ? HTTPS_PORT : HTTP_PORT))
        shown.port = 0;
    return xformat("%s://%s%s", secure ? "https" : "http", target_format(&shown).text, path);
}

/* At the end of a line, a star would be taken for a wildcard, and a backslash would join the next.
 */
char *lock_spell(const char *url)
{
    char *ascii = url_make_ascii(url);
    size_t last = strlen(ascii) - 1;
    if (*ascii && strchr("*\\", ascii[last]))
        text_replace(&ascii, xformat("%.*s%%%02X", (int)last, ascii, ascii[last]));
    return ascii;
}

const char *lock_path_of(const char *url)
{
    const char *authority = *url == '/' ? NULL : strstr(url, "://");
    return authority ? strchrnul(authority + strlen("://"), '/') : url;
}

bool lock_host_of(const char *url, struct target *host)
{
    bool secure = text_starts(url, "https://");
    if (!secure && !text_starts(url, "http://"))
        return false;
    const char *start = strstr(url, "://") + strlen("://"), *path = lock_path_of(url);
    return *path &&
           target_parse(host, start, (size_t)(path - start), secure ? HTTPS_PORT : HTTP_PORT);
}

static bool is_own_key(const char *url)
{
    return !strchr(url, '%') && !strstr(url, "/.");
}

char *url_key(const char *url)
{
    const char *path = lock_path_of(url);
    if (is_own_key(url) || *path != '/')
        return xstrdup(url);
    size_t length = strcspn(path, "?");
    AUTO_FREE char *normal = path_normalise(path, length);
    AUTO_FREE char *whole = xformat("%.*s%s%s", (int)(path - url), url, normal, path + length);
    return url_unescape(whole, strlen(whole));
}

void lock_add(struct lock *lock, char *url, const char *links, uint32_t times)
{
    *APPEND(lock->entries, lock->count) = (struct lock_entry){
        url, is_own_key(url) ? NULL : url_key(url), links ? xstrdup(links) : NULL, times};
}

static const char *key_of(const struct lock_entry *entry)
{
    return entry->key ? entry->key : entry->url;
}

static int compare_entries(const void *left, const void *right)
{
    const struct lock_entry *a = left, *b = right;
    int order = strcmp(key_of(a), key_of(b));
    if (order == 0)
        order = strcmp(a->url, b->url);
    return order ? order : strcmp(a->links ? a->links : "", b->links ? b->links : "");
}

static void entry_free(const struct lock_entry *entry)
{
    free(entry->url);
    free(entry->key);
    free(entry->links);
}

/* Leaves the first of `count` entries with all that they allow. Each version is a place of its
 * own that needs the index. */
static void merge(struct lock_entry *entries, size_t count)
{
    AUTO_BUFFER struct buffer links = {0};
    uint32_t versions = 0;
    for (size_t i = 0; i < count; i++) {
        const char *earlier = i ? entries[i - 1].links : NULL;
        if (entries[i].times > entries[0].times)
            entries[0].times = entries[i].times;
        if (entries[i].links && !(earlier && text_equal(earlier, entries[i].links)))
            buffer_format(&links, "%s%s", versions++ ? " " : "", entries[i].links);
    }
    for (size_t i = 1; i < count; i++)
        entry_free(&entries[i]);
    if (versions > entries[0].times)
        entries[0].times = versions;
    if (versions)
        text_replace(&entries[0].links, xstrdup(buffer_text(&links)));
}

void lock_finish(struct lock *lock)
{
    struct lock_entry *entries = lock->entries;
    size_t kept = 0;
    if (lock->count)
        qsort(entries, lock->count, sizeof *entries, compare_entries);
    for (size_t first = 0, end; first < lock->count; first = end) {
        for (end = first + 1;
             end < lock->count && text_equal(entries[end].url, entries[first].url);)
            end++;
        if (end - first > 1)
            merge(&entries[first], end - first);
        entries[kept++] = entries[first];
    }
    lock->count = kept;
}

size_t lock_seek(const struct lock *lock, const char *start)
{
    size_t low = 0, high = lock->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(key_of(&lock->entries[middle]), start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A server may tell a%2Fb from a/b, so if the lock has both, the spelling decides. */
const struct lock_entry *lock_find(const struct lock *lock, const char *url)
{
    AUTO_FREE char *key = url_key(url);
    const struct lock_entry *found = NULL;
    for (size_t i = lock_seek(lock, key);
         i < lock->count && text_equal(key_of(&lock->entries[i]), key); i++)
        if (!found || text_equal(lock->entries[i].url, url))
            found = &lock->entries[i];
    return found;
}

void lock_format(const struct lock *lock, struct buffer *out)
{
    for (size_t i = 0; i < lock->count; i++) {
        const struct lock_entry *entry = &lock->entries[i];
        buffer_add_text(out, entry->url);
        if (entry->times > 1)
            buffer_format(out, " times=%u", entry->times);
        for (const char *at = entry->links; at && *at; at += strspn(at, " ")) {
            buffer_format(out, " links=%.*s", (int)strcspn(at, " "), at);
            at += strcspn(at, " ");
        }
        buffer_add_text(out, "\n");
    }
}

struct digest lock_digest(const struct lock *lock)
{
    AUTO_BUFFER struct buffer text = {0};
    lock_format(lock, &text);
    return digest_of(text.data, text.length);
}

void lock_free(struct lock *lock)
{
    for (size_t i = 0; i < lock->count; i++)
        entry_free(&lock->entries[i]);
    free(lock->entries);
    *lock = (struct lock){0};
}
