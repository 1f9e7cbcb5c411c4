/* The one rule for the URLs that a lock file spells out. */
#include "netpolicy/lock/load.h"

#include "base/text.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/path.h"

#include <stdlib.h>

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
    return strchr("gshH", *text) && pattern_is_url(without_kind(text));
}

/* What the URLs that start alike have in common. */
struct origin {
    const struct rule *rule; /* if this file locks it */
    char *prefix;            /* as the lock spells it */
    char *last;              /* URL that was added */
    char written[];
};

static void origin_free(void *origin)
{
    free(((struct origin *)origin)->prefix);
    free(((struct origin *)origin)->last);
    free(origin);
}

void reading_free_origins(struct reading *reading)
{
    map_free(&reading->origins, origin_free);
}

/* A login is no part of a lock. */
static bool parse_origin(const char *written, struct target *host, struct error *error)
{
    const char *at = strrchr(written, '@');
    const char *authority = at ? at + 1 : strstr(written, "://") + strlen("://");
    struct pattern pattern;
    if (!pattern_parse(&pattern, authority, &host->port, error))
        return false;
    bool exact = pattern.kind == PATTERN_EXACT;
    text_copy(host->name.text, sizeof host->name.text, exact ? pattern.name : "");
    host->port = host->port ? host->port : pattern_url_port(written);
    pattern_free(&pattern);
    return exact || fail(error, "a lock's URL names one host by its name, and not %s", authority);
}

/* Of several that have this lock, one that fetches git knows the most URLs. */
static const struct rule *find_locked_rule(const struct reading *reading, const struct target *host)
{
    struct decision decision = policy_decide(reading->policy, host);
    const struct rule *found = NULL;
    if (decision.reason != REASON_ALLOWED)
        return NULL;
    struct siblings siblings = policy_siblings(reading->policy, decision.rule, host->port);
    for (size_t i = 0; i < siblings.count; i++)
        if (strings_contain(&siblings.rules[i]->lock_files, reading->file) &&
            (!found || siblings.rules[i]->protocols[PROTOCOL_GIT_FETCH]))
            found = siblings.rules[i];
    return found;
}

static struct origin *add_origin(struct reading *reading, const char *written, struct error *error)
{
    struct target host = {0};
    if (!parse_origin(written, &host, error))
        return NULL;
    struct origin *origin = xalloc(sizeof *origin + strlen(written) + 1);
    memcpy(origin->written, written, strlen(written));
    origin->prefix = lock_url(pattern_url_port(written) == HTTPS_PORT, &host, "");
    origin->rule = find_locked_rule(reading, &host);
    map_put(&reading->origins, origin->written, origin);
    return origin;
}

static bool check_length(const char *url, struct error *error)
{
    return strlen(url) <= LOCK_URL_MAX ||
           fail(error, "a lock's URL may be %d bytes at most. Remove it", LOCK_URL_MAX);
}

/* NULL if it is no URL that a lock can hold. Otherwise *rest is what follows the host. */
static struct origin *find_origin(struct reading *reading, const char *text, const char **rest,
                                  struct error *error)
{
    const char *url = without_kind(text), *start = strchr(url, ':') + strlen("://");
    *rest = start + strcspn(start, "/?#");
    if (!check_length(url, error))
        return NULL;
    size_t length = (size_t)(*rest - url);
    struct origin *origin = reading->recent;
    if (origin && strncmp(origin->written, url, length) == 0 && !origin->written[length])
        return origin;
    AUTO_FREE char *written = xstrndup(url, length);
    origin = map_get(&reading->origins, written);
    return reading->recent = origin ? origin : add_origin(reading, written, error);
}

static bool has_dot_segment(const char *path)
{
    const char *end = strchrnul(path, '?');
    for (const char *at = path; (at = strchr(at, '/')) && at < end; at++)
        if (at[1] == '.' && strchr("/?", at[at[2] == '.' ? 3 : 2]))
            return true;
    return false;
}

/* As a client would send it, on the heap. */
static char *spell(const struct origin *origin, const char *rest)
{
    size_t length = strcspn(rest, "#"), start = strlen(origin->prefix);
    AUTO_FREE char *url = xalloc(start + length + sizeof "/");
    memcpy(stpcpy(stpcpy(url, origin->prefix), *rest == '/' ? "" : "/"), rest, length);
    if (has_dot_segment(url + start)) {
        size_t end = strcspn(url, "?");
        AUTO_FREE char *normal = path_normalise(url + start, end - start);
        text_replace(&url, xformat("%s%s%s", origin->prefix, normal, url + end));
    }
    return lock_spell(url);
}

/* Pasting leaves these at the end of a line, where they would be taken for a part of the URL. */
static bool ends_invisibly(const char *text)
{
    return text_ends(text, "\u00a0") || text_ends(text, "\u200b") || text_ends(text, "\ufeff");
}

bool reading_check_url(struct reading *reading, const char *text, struct error *error)
{
    const char *rest;
    if (text_ends(text, "*"))
        return fail(error, "a lock has no wildcards. Write each URL in full");
    if (ends_invisibly(text))
        return fail(error, "the URL ends with a no-break or zero-width space. Remove it");
    const struct origin *origin = find_origin(reading, text, &rest, error);
    if (!origin)
        return false;
    /* An escape takes three bytes. */
    AUTO_FREE char *url = strlen(text) < LOCK_URL_MAX / 3 ? NULL : spell(origin, rest);
    return !url || check_length(url, error);
}

/* Takes `url`. */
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

/* The last full id of a commit in the text, as a link. On the heap; or NULL. */
static char *find_commit(const char *text)
{
    enum {
        SHA1_DIGITS = 40,
        SHA256_DIGITS = 64
    };
    char *link = NULL;
    for (const char *at = text; at && *at; at++) {
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits == SHA1_DIGITS || digits == SHA256_DIGITS)
            text_replace(&link, xformat(LOCK_COMMIT "%.*s", (int)digits, at));
        at += digits - (digits > 0);
    }
    return link;
}

/* A revision follows the repository after ?, # or @. */
static void add_repository(struct reading *reading, const char *url, const struct mention *mention)
{
    AUTO_FREE char *commit = find_commit(mention->revision ? mention->revision : mention->url);
    struct mention fetch = {.links = commit, .times = mention->times};
    size_t length = strcspn(url, "?@");
    length -= url[length - 1] == '/';
    add(reading, xformat("%.*s" GIT_REFS_PATH, (int)length, url), mention);
    add(reading, xformat("%.*s" GIT_FETCH_PATH, (int)length, url), &fetch);
}

static struct origin *find_locked(struct reading *reading, const char *text, const char **rest)
{
    struct error ignored;
    if (!lock_is_url(text))
        return NULL;
    struct origin *origin = find_origin(reading, text, rest, &ignored);
    reading->offered++;
    return origin && origin->rule ? origin : NULL;
}

bool reading_takes_url(struct reading *reading, const char *text)
{
    const char *rest;
    return find_locked(reading, text, &rest) != NULL;
}

bool reading_add_url(struct reading *reading, struct mention mention)
{
    const char *rest;
    struct origin *origin = find_locked(reading, mention.url, &rest);
    if (!origin)
        return false;
    reading->taken++;
    /* Each package of a uv.lock repeats its registry. */
    bool plain = !mention.links && !mention.times && !mention.repository;
    if (plain && origin->last && text_equal(origin->last, mention.url))
        return true;
    text_replace(&origin->last, plain ? xstrdup(mention.url) : NULL);
    char *url = spell(origin, rest);
    if (origin->rule->protocols[PROTOCOL_GIT_FETCH] &&
        (mention.repository || text_starts(mention.url, "git+") || text_ends(url, ".git")))
        add_repository(reading, url, &mention);
    add(reading, url, &mention);
    return true;
}

static bool is_git_source(const struct node *map)
{
    const struct node *type = node_get(map, "type");
    return node_get(map, "git") || (type && type->text && text_equal(type->text, "git"));
}

/* Poetry and pylock.toml keep it beside the URL, and pnpm does too. */
static const char *find_revision(const struct node *map)
{
    static const char *const keys[] = {"resolved_reference", "commit-id", "commit"};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (node_get(map, keys[i]))
            return node_get(map, keys[i])->text;
    return NULL;
}

void reading_add_urls(struct reading *reading, const struct node *tree)
{
    bool has_url = false, repository = false;
    size_t step = tree->kind == NODE_MAP ? 2 : 1;
    for (size_t i = step - 1; i < tree->count; i += step) {
        const struct node *value = &tree->items[i];
        if (value->kind != NODE_TEXT) {
            reading_add_urls(reading, value);
        } else if (lock_is_url(value->text)) {
            repository = has_url ? repository : is_git_source(tree);
            has_url = true;
            reading_add_url(reading, (struct mention){value->text, .repository = repository,
                                                      .revision = find_revision(tree)});
        }
    }
}
