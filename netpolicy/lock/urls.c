/* The one rule for the URLs that a lock file spells out. */
#include "netpolicy/lock/load.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/path.h"

/* pip, npm and cargo write what kind of source a URL is before its scheme. */
static const char *without_kind(const char *text)
{
    static const char *const kinds[] = {"git+", "sparse+"};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_starts(text, kinds[i]))
            return text + strlen(kinds[i]);
    return text;
}

bool lock_is_url(const char *text)
{
    return pattern_is_url(without_kind(text));
}

/* Sets the reading's host, whose port is 0 if none is written. A login is no part of a lock. */
static bool read_authority(struct reading *reading, const char *start, size_t length,
                           struct error *error)
{
    const char *at = memrchr(start, '@', length);
    length -= at ? (size_t)(at + 1 - start) : 0;
    start = at ? at + 1 : start;
    if (reading->authority && strlen(reading->authority) == length &&
        memcmp(reading->authority, start, length) == 0)
        return true;
    AUTO_FREE char *authority = xstrndup(start, length);
    struct target host = {0};
    struct pattern pattern;
    if (!pattern_parse(&pattern, authority, &host.port, error))
        return false;
    bool exact = pattern.kind == PATTERN_EXACT;
    text_copy(host.name.text, sizeof host.name.text, exact ? pattern.name : "");
    pattern_free(&pattern);
    if (!exact)
        return fail(error, "a lock's URL names one host by its name, and not %s", authority);
    reading->host = host;
    text_replace(&reading->authority, xstrdup(authority));
    return true;
}

/* Gives what follows the host; or NULL. */
static const char *read_host(struct reading *reading, const char *url, struct error *error)
{
    const char *start = strstr(url, "://") + strlen("://"), *rest = start + strcspn(start, "/?#");
    if (strlen(url) <= LOCK_URL_MAX)
        return read_authority(reading, start, (size_t)(rest - start), error) ? rest : NULL;
    error_set(error, "a lock's URL may be %d bytes at most. Remove it", LOCK_URL_MAX);
    return NULL;
}

bool reading_check_url(struct reading *reading, const char *text, struct error *error)
{
    if (text_ends(text, "*"))
        return fail(error, "a lock has no wildcards. Write each URL in full");
    return read_host(reading, text, error) != NULL;
}

/* As a client would send it, on the heap. */
static char *spell_path(const char *rest)
{
    AUTO_FREE char *path =
        xformat("%s%.*s", *rest == '/' ? "" : "/", (int)strcspn(rest, "#"), rest);
    if (strstr(path, "/.")) {
        size_t length = strcspn(path, "?");
        AUTO_FREE char *normal = path_normalise(path, length);
        text_replace(&path, xformat("%s%s", normal, path + length));
    }
    return lock_spell(path);
}

static void add(struct reading *reading, char *url, const struct mention *mention)
{
    if (strlen(url) > LOCK_URL_MAX || reading_is_full(reading)) {
        memory_forget(url);
        return;
    }
    reading->policy->lock_size += strlen(url) + (mention->links ? strlen(mention->links) : 0);
    lock_add(&reading->policy->lock, url, mention->links,
             (uint32_t)size_min(mention->times ? mention->times : 1, LOCK_TIMES_MAX));
}

/* A revision follows the repository after ?, # or @. */
static void add_repository(struct reading *reading, bool secure, const struct target *host,
                           const char *path, const struct mention *mention)
{
    static const char *const endings[] = {GIT_REFS_PATH, GIT_FETCH_PATH};
    size_t length = strcspn(path, "?@");
    length -= path[length - 1] == '/';
    for (size_t i = 0; i < COUNT(endings); i++) {
        AUTO_FREE char *whole = xformat("%.*s%s", (int)length, path, endings[i]);
        add(reading, lock_url(secure, host, whole), mention);
    }
}

bool reading_add_url(struct reading *reading, struct mention mention)
{
    struct error ignored;
    const char *url = without_kind(mention.url);
    const char *rest = pattern_is_url(url) ? read_host(reading, url, &ignored) : NULL;
    if (!rest)
        return false;
    struct target host = reading->host;
    bool secure = pattern_url_port(url) == HTTPS_PORT;
    host.port = host.port ? host.port : pattern_url_port(url);
    struct decision decision = policy_decide(reading->policy, &host);
    reading->offered++;
    if (decision.reason != REASON_ALLOWED ||
        !strings_contain(&decision.rule->lock_files, reading->file))
        return false;
    reading->taken++;
    AUTO_FREE char *path = spell_path(rest);
    bool repository =
        mention.repository || text_starts(mention.url, "git+") || text_ends(path, ".git");
    if (repository && decision.rule->protocols[PROTOCOL_GIT_FETCH])
        add_repository(reading, secure, &host, path, &mention);
    add(reading, lock_url(secure, &host, path), &mention);
    return true;
}

static bool is_git_source(const struct node *map)
{
    const struct node *type = node_get(map, "type");
    return node_get(map, "git") || (type && type->text && text_equal(type->text, "git"));
}

void reading_add_urls(struct reading *reading, const struct node *tree)
{
    bool repository = is_git_source(tree);
    size_t step = tree->kind == NODE_MAP ? 2 : 1;
    for (size_t i = step - 1; i < tree->count; i += step) {
        const struct node *value = &tree->items[i];
        if (value->kind == NODE_TEXT)
            reading_add_url(reading, (struct mention){value->text, .repository = repository});
        else
            reading_add_urls(reading, value);
    }
}
