#include "proxy/inspect/lock/locked.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/request.h"
#include "proxy/inspect/read.h"

/* What is remembered of an issued URL: one of these, its root, a space, and the URL. */
enum {
    MARK_INDEX = 'i',
    MARK_FILE = 'f'
};

static const char *find_issued(struct inspection *inspection, const char *url)
{
    struct locked *locked = &inspection->locked;
    AUTO_FREE char *key = url_key(url);
    const char *value = issued_find(inspection->issued, ISSUED_LOCKED, &(struct target){0}, key);
    if (!value)
        return NULL;
    const char *space = strchr(value, ' ');
    AUTO_FREE char *root = xstrndup(value + 1, (size_t)(space - value - 1));
    if (!lock_find(&inspection->policy->lock, root))
        return NULL; /* a reload took it out */
    locked->root = xstrdup(root);
    locked->issued = xstrdup(space + 1);
    locked->is_index = value[0] == MARK_INDEX;
    return locked->issued;
}

/* Gives the known spelling of a path and query, or NULL. */
static const char *find(struct inspection *inspection, const char *path)
{
    struct locked *locked = &inspection->locked;
    AUTO_FREE char *url = lock_url(inspection->secure, &inspection->record->target, path);
    const struct lock_entry *entry = lock_find(&inspection->policy->lock, url);
    const char *known = entry ? entry->url : find_issued(inspection, url);
    if (entry) {
        locked->root = xstrdup(entry->url);
        locked->is_index = links_are_sought(inspection, entry->url);
    }
    return known ? lock_path_of(known) : NULL;
}

static bool query_has(const char *query, const char *item)
{
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    while (query_next(&query, &key, &value))
        if (choice_has_name(item, key) && text_equal(strchr(item, '=') + 1, value))
            return true;
    return false;
}

/* Listed values go in the rule's order and spelling, so that neither can carry anything. */
static void add_query(const struct strings *listed, const char *query, struct buffer *path)
{
    const char *separator = "?";
    if (choices_any_free(listed)) {
        buffer_format(path, "?%s", query);
        return;
    }
    for (size_t i = 0; i < listed->count; i++) {
        if (!query_has(query, listed->items[i]))
            continue;
        AUTO_FREE char *pair = url_escape(listed->items[i], "-._~=");
        buffer_format(path, "%s%s", separator, pair);
        separator = "&";
    }
}

void locked_find(struct inspection *inspection, struct head *request)
{
    const char *known = find(inspection, request->path), *query = strchr(request->path, '?');
    if (known) {
        text_replace(&request->path, xstrdup(known));
        return;
    }
    if (!query || strlen(request->path) > READ_PATH_MAX || !query_is_listed(inspection, query + 1))
        return;
    AUTO_FREE char *bare = xstrndup(request->path, (size_t)(query - request->path));
    AUTO_BUFFER struct buffer path = {0};
    if (!(known = find(inspection, bare)))
        return;
    buffer_add_text(&path, known);
    add_query(&inspection->record->rule->query, query + 1, &path);
    text_replace(&request->path, xstrdup(buffer_text(&path)));
}

/* The end of a path names the package. A query may be as good as a password, so it is left out. */
static enum reason refuse(const struct inspection *inspection, enum reason reason, const char *path)
{
    size_t length = strcspn(path, "?"), most = sizeof inspection->record->detail - sizeof "...?...";
    size_t skipped = length > most ? length - most : 0;
    AUTO_FREE char *plain = url_unescape(path + skipped, length - skipped);
    AUTO_FREE char *detail =
        xformat("%s%s%s", skipped ? "..." : "", plain, path[length] ? "?..." : "");
    return inspection_refuse(inspection, reason, detail);
}

/* The bound counts the git fetches of the lock's repositories, under the rule of each. So a fetch
 * that a server has sent elsewhere must stay on that host, and counts as one of those. */
static bool is_moved_fetch(const struct inspection *inspection)
{
    struct target host;
    const char *root = inspection->locked.root;
    return text_ends(root, GIT_FETCH_PATH) && lock_host_of(root, &host) &&
           target_equal(&host, &inspection->record->target);
}

static enum reason spend(struct inspection *inspection)
{
    struct locked *locked = &inspection->locked;
    uint64_t times = lock_find(&inspection->policy->lock, locked->root)->times;
    bool fetches_git = inspection->filter && text_ends(locked->root, GIT_FETCH_PATH);
    struct fetch_count *root = fetches_of(inspection->fetches, locked->root, ""), *count = root;
    if (locked->issued && !inspection->filter) {
        if (root->follow_ups >= times * LOCK_FOLLOW_UPS)
            return REASON_REFETCHED;
        count = fetches_of(inspection->fetches, locked->root, locked->issued);
    }
    if (count->fetches >= times * (fetches_git ? LOCK_GIT_REQUESTS : LOCK_FETCHES))
        return REASON_REFETCHED;
    count->fetches++;
    root->follow_ups += count != root;
    locked->count = count;
    return REASON_ALLOWED;
}

enum reason locked_admit(struct inspection *inspection, const struct head *request)
{
    const struct locked *locked = &inspection->locked;
    if (!locked->root)
        return refuse(inspection, REASON_UNLOCKED, request->path);
    if (locked->issued && inspection->filter && !is_moved_fetch(inspection))
        return refuse(inspection, REASON_UNLOCKED, request->path);
    enum reason reason = read_check_spelling(inspection, request->path);
    if (reason != REASON_ALLOWED)
        return reason;
    reason = spend(inspection);
    return reason == REASON_ALLOWED ? reason : refuse(inspection, reason, request->path);
}

/* A request that had room for the workload's own text could have it echoed in a URL. And a host
 * that is sent a secret takes no other host's word. */
static bool may_issue(const struct inspection *inspection, const struct target *host,
                      const char *url)
{
    const struct rule *issuer = inspection->record->rule;
    const struct rule *rule =
        policy_decide_request(inspection->policy, host, "GET", lock_path_of(url)).rule;
    if (!rule || !rule->locked || (rule != issuer && !rule_is_closed(issuer)))
        return false;
    return !rule->credential.header || target_same_host(host, &inspection->record->target);
}

void locked_issue_for(const struct inspection *inspection, const char *root, const char *url,
                      bool is_index)
{
    struct target host;
    if (strlen(url) > LOCK_URL_MAX || !lock_host_of(url, &host) ||
        !may_issue(inspection, &host, url))
        return;
    AUTO_FREE char *key = url_key(url);
    AUTO_FREE char *value = xformat("%c%s %s", is_index ? MARK_INDEX : MARK_FILE, root, url);
    issued_add(inspection->issued, ISSUED_LOCKED, &(struct target){0}, key, value);
}

static char *fetch_beside(const char *refs)
{
    return xformat("%.*s" GIT_FETCH_PATH, (int)(strlen(refs) - strlen(GIT_REFS_PATH)), refs);
}

/* git takes a redirect of the list of refs for a move of the whole repository. */
static void issue_git_fetch(struct inspection *inspection, const char *url)
{
    if (!text_ends(inspection->locked.root, GIT_REFS_PATH) || !text_ends(url, GIT_REFS_PATH))
        return;
    AUTO_FREE char *root = fetch_beside(inspection->locked.root);
    AUTO_FREE char *moved = fetch_beside(url);
    if (inspection->locked.links++ < LOCK_LINKS)
        locked_issue_for(inspection, root, moved, false);
}

void locked_issue(struct inspection *inspection, const char *url, bool is_index)
{
    struct locked *locked = &inspection->locked;
    if (!locked->root || locked->links++ >= LOCK_LINKS)
        return;
    locked_issue_for(inspection, locked->root, url, is_index);
    issue_git_fetch(inspection, url);
}

void locked_free(struct locked *locked)
{
    memory_forget(locked->root);
    memory_forget(locked->issued);
    memory_forget(locked->condition);
    links_free(locked->scan);
    *locked = (struct locked){0};
}
