#include "proxy/inspect/read.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/path.h"
#include "netpolicy/request.h"
#include "proxy/inspect/protocols/protocols.h"

#include <string.h>

enum {
    ISSUED_URL_MAX = 8192
};

/* A server may read either of two values, so a key whose values are listed has only one. */
static bool is_repeated(const struct strings *listed, const char *key, const char *rest)
{
    AUTO_FREE char *other = NULL;
    AUTO_FREE char *value = NULL;
    while (!strings_contain(listed, key) && query_next(&rest, &other, &value))
        if (text_equal(other, key))
            return true;
    return false;
}

bool query_key_is_ours(const struct rule *rule, const char *key)
{
    return rule->credential.query && text_equal(key, rule->credential.query);
}

bool query_is_listed(const struct inspection *inspection, const char *query)
{
    const struct strings *listed = &inspection->record->rule->query;
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    while (query_next(&query, &key, &value)) {
        bool allowed = choices_allow(listed, key, value);
        if (query_key_is_ours(inspection->record->rule, key) ||
            (allowed && !is_repeated(listed, key, query)))
            continue;
        AUTO_FREE char *pair = xformat("%s=%s", key, value);
        bool by_value = !allowed && (choices_name(listed, key) || text_starts(value, "git-"));
        inspection_refuse(inspection, REASON_QUERY, by_value ? pair : key);
        return false;
    }
    return listed->count > 0 || inspection->record->rule->credential.query;
}

const char *read_find_issued(const struct inspection *inspection, const char *path)
{
    AUTO_FREE char *key = url_key(path);
    return issued_find(inspection->issued, ISSUED_URL, &inspection->record->target, key);
}

enum reason read_check_spelling(const struct inspection *inspection, const char *path)
{
    const struct rule *rule = inspection->record->rule;
    AUTO_FREE char *normal = path_normalise(path, strcspn(path, "?"));
    if (rule->paths.count && !path_matches(&rule->paths, normal))
        return inspection_refuse(inspection, REASON_PATH, normal);
    if (!rule->locked && path_is_excluded(&rule->grammar, normal))
        return inspection_refuse(inspection, REASON_GRAMMAR, normal);
    return REASON_ALLOWED;
}

/* The path that was matched is the one that is sent. */
static enum reason check_grammar(const struct inspection *inspection, struct head *request)
{
    const struct strings *grammar = &inspection->record->rule->grammar;
    size_t length = strcspn(request->path, "?");
    if (grammar->count == 0)
        return REASON_ALLOWED;
    AUTO_FREE char *normal = path_normalise(request->path, length);
    if (!path_in_grammar(grammar, normal))
        return inspection_refuse(inspection, REASON_GRAMMAR, normal);
    text_replace(&request->path, xformat("%s%s", normal, request->path + length));
    return REASON_ALLOWED;
}

enum reason read_check_url(struct inspection *inspection, struct head *request)
{
    const struct operation *operation = inspection->operation;
    bool has_query = strchr(request->path, '?'), too_long = strlen(request->path) > READ_PATH_MAX;
    if (!has_query && !too_long && !inspection->record->rule->grammar.count)
        return REASON_ALLOWED;
    const char *as_issued = read_find_issued(inspection, request->path);
    if (as_issued) {
        text_replace(&request->path, xstrdup(as_issued));
        return read_check_spelling(inspection, request->path);
    }
    if (too_long)
        return REASON_PATH_TOO_LONG;
    /* A registry has named its token service, wherever that is. */
    if (operation && operation->check_query)
        return operation->check_query(inspection, request);
    enum reason reason = check_grammar(inspection, request);
    if (reason != REASON_ALLOWED || !has_query || operation)
        return reason;
    return query_is_listed(inspection, strchr(request->path, '?') + 1) ? REASON_ALLOWED
                                                                       : REASON_QUERY;
}

static enum reason check_locked_url(struct inspection *inspection, struct head *request)
{
    const struct operation *operation = inspection->operation;
    enum reason reason = locked_admit(inspection, request);
    return reason == REASON_ALLOWED && operation && operation->check_query
               ? operation->check_query(inspection, request)
               : reason;
}

enum reason read_request(struct inspection *inspection, struct head *request)
{
    const struct rule *rule = inspection->record->rule;
    if (request->path[0] != '/')
        return REASON_BAD_REQUEST;
    if (rule->locked)
        locked_find(inspection, request);
    inspection->operation = protocols_recognise(inspection, request);
    inspection->filter = inspection->operation ? inspection->operation->filter : NULL;
    if (!inspection->filter) {
        if (!rule_allows_method(rule, request->method))
            return inspection_refuse(inspection, REASON_METHOD, request->method);
        if (head_has_body(request))
            return REASON_BODY;
    }
    if (request->websocket)
        return REASON_UPGRADE;
    enum reason reason = (rule->locked ? check_locked_url : read_check_url)(inspection, request);
    request->has_length &= inspection->filter != NULL;
    read_rebuild_fields(inspection, request);
    return reason == REASON_ALLOWED ? protocols_limit(inspection, request) : reason;
}

/* Another host's word is taken only over TLS, and never for a host that is sent a secret. */
static bool may_issue_for(const struct inspection *inspection, const struct target *host,
                          const struct rule *rule)
{
    return target_same_host(host, &inspection->record->target) ||
           (inspection->secure && !rule->credential.header);
}

char *read_learn_url(struct inspection *inspection, const char *reference, struct target *host)
{
    AUTO_FREE char *url = inspection_resolve(inspection, inspection->path, reference);
    if (!url || !lock_host_of(url, host))
        return NULL;
    locked_issue(inspection, url, inspection->locked.is_index);
    const char *path = lock_path_of(url);
    const struct rule *rule = policy_decide_request(inspection->policy, host, "GET", path).rule;
    /* The host may be allowed a moment later. */
    rule = rule ? rule : &(const struct rule){0};
    if (strlen(path) > ISSUED_URL_MAX || !may_issue_for(inspection, host, rule))
        return NULL;
    AUTO_FREE char *key = url_key(path);
    if (strchr(path, '?') || strlen(path) > READ_PATH_MAX || rule->grammar.count || rule->learns)
        issued_add(inspection->issued, ISSUED_URL, host, key, path);
    return xstrdup(path);
}

static void learn_url(struct inspection *inspection, const char *reference, size_t length)
{
    AUTO_FREE char *copy = xstrndup(reference, length);
    memory_forget(read_learn_url(inspection, copy, &(struct target){0}));
}

static void learn_cookie(const struct inspection *inspection, const char *value)
{
    AUTO_FREE char *pair = xstrndup(value, strcspn(value, ";"));
    issued_add(inspection->issued, ISSUED_COOKIE, &inspection->record->target, pair, "");
}

bool read_is_issued_cookie(const struct inspection *inspection, const struct field_line *line)
{
    if (strcasecmp(line->name, "cookie") != 0)
        return false;
    for (const char *at = line->value; *(at += strspn(at, "; ")); at += strcspn(at, ";")) {
        AUTO_FREE char *pair = xstrndup(at, strcspn(at, ";"));
        if (!issued_find(inspection->issued, ISSUED_COOKIE, &inspection->record->target, pair))
            return false;
    }
    return true;
}

void read_learn(struct inspection *inspection, const struct head *response)
{
    for (size_t i = 0; i < response->fields.count; i++) {
        const char *name = response->fields.items[i].name, *value = response->fields.items[i].value;
        if (strcasecmp(name, "location") == 0)
            learn_url(inspection, value, strlen(value));
        else if (strcasecmp(name, "etag") == 0 || strcasecmp(name, "last-modified") == 0)
            issued_add(inspection->issued, ISSUED_VALIDATOR, &inspection->record->target, value,
                       "");
        else if (strcasecmp(name, "set-cookie") == 0)
            learn_cookie(inspection, value);
        else if (strcasecmp(name, "link") == 0) /* the next page of a list: RFC 8288 */
            for (const char *at = value; (at = strchr(at, '<')); at += strcspn(at, ">"))
                learn_url(inspection, at + 1, strcspn(at + 1, ">"));
    }
}
