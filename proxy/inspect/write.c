#include "proxy/inspect/write.h"

#include "base/text.h"
#include "proxy/inspect/read.h"
#include "proxy/inspect/url.h"

#include <ctype.h>
#include <string.h>

/* Lower case with no punctuation, since servers read X_Api_Key and x-api-key alike. On the heap. */
static char *squeeze(const char *name)
{
    char *letters = xalloc(strlen(name) + 1), *out = letters;
    for (; *name; name++)
        if (isalnum((uint8_t)*name))
            *out++ = (char)tolower((uint8_t)*name);
    return letters;
}

static bool is_usual_credential(const char *squeezed)
{
    static const char *const endings[] = {
        "accesskey",      "accesstoken",   "apikey",        "apitoken",        "auth",
        "authentication", "authkey",       "authorization", "authtoken",       "cookie",
        "credential",     "jobtoken",      "password",      "privatetoken",    "secret",
        "secretkey",      "securitytoken", "sessiontoken",  "subscriptionkey", "vaulttoken"};

    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_ends(squeezed, endings[i]))
            return true;
    return text_equal(squeezed, "token") || text_equal(squeezed, "xtoken");
}

bool write_is_credential(const char *name)
{
    AUTO_FREE char *squeezed = squeeze(name);
    return is_usual_credential(squeezed);
}

static bool names_a_credential(const struct rule *rule, const char *squeezed)
{
    AUTO_FREE char *own = squeeze(rule->credential.header);
    return text_equal(squeezed, own) || is_usual_credential(squeezed);
}

static bool must_go(const struct rule *rule, const char *name)
{
    static const char *const other_host[] = {"forwarded", "xforwardedhost",    "xforwardedserver",
                                             "xhost",     "xhttphostoverride", "xoriginalhost",
                                             NULL};
    static const char *const other_method[] = {"xhttpmethod", "xhttpmethodoverride",
                                               "xmethodoverride", NULL};
    static const char *const other_path[] = {"xoriginalurl", "xrewriteurl", NULL};
    AUTO_FREE char *squeezed = squeeze(name);
    return text_listed(squeezed, other_host) ||
           (rule->methods.count && text_listed(squeezed, other_method)) ||
           (rule->paths.count && text_listed(squeezed, other_path)) ||
           (rule->credential.header &&
            (names_a_credential(rule, squeezed) ||
             /* These would compress the response, and with it any echo of the secret. */
             text_equal(squeezed, "secwebsocketextensions") ||
             text_equal(squeezed, "grpcacceptencoding")));
}

void write_filter_fields(const struct rule *rule, struct fields *fields)
{
    for (size_t i = 0; i < fields->count;) {
        if (!must_go(rule, fields->items[i].name)) {
            i++;
            continue;
        }
        AUTO_FREE char *name = xstrdup(fields->items[i].name);
        fields_remove(fields, name);
    }
}

static enum reason check_query(const struct inspection *inspection, const char *query)
{
    const struct rule *rule = inspection->record->rule;
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    if (rule->query.count)
        return query_keys_are_named(inspection, query) ? REASON_ALLOWED : REASON_QUERY;
    while (rule->credential.header && query_next(&query, &key, &value)) {
        AUTO_FREE char *squeezed = squeeze(key);
        if (names_a_credential(rule, squeezed) || text_equal(squeezed, "key"))
            return inspection_refuse(inspection, REASON_OWN_CREDENTIAL, key);
    }
    return REASON_ALLOWED;
}

enum reason write_request(struct inspection *inspection, struct head *request)
{
    const struct rule *rule = inspection->record->rule;
    const char *query = strchr(request->path, '?');
    if (!rule_allows_method(rule, request->method))
        return inspection_refuse(inspection, REASON_METHOD, request->method);
    /* A WebSocket opens with GET, whatever a lax server would take: RFC 6455, section 4.1. */
    if (request->websocket && !rule_allows_method(rule, "GET"))
        return inspection_refuse(inspection, REASON_UPGRADE, "GET");
    if (rule->credential.header &&
        (strcasecmp(request->method, "TRACE") == 0 || strcasecmp(request->method, "TRACK") == 0))
        return inspection_refuse(inspection, REASON_OWN_CREDENTIAL, request->method);
    write_filter_fields(rule, &request->fields);
    return query ? check_query(inspection, query + 1) : REASON_ALLOWED;
}
