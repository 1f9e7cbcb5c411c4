#include "proxy/inspect/write.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/request.h"
#include "proxy/inspect/read.h"
#include "proxy/inspect/signing.h"

#include <ctype.h>
#include <string.h>

char *write_squeeze(const char *name)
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
    AUTO_FREE char *squeezed = write_squeeze(name);
    return is_usual_credential(squeezed);
}

static bool names_a_credential(const struct rule *rule, const char *squeezed)
{
    AUTO_FREE char *own =
        write_squeeze(rule->credential.query ? rule->credential.query : rule->credential.header);
    return text_equal(squeezed, own) || is_usual_credential(squeezed);
}

/* Whether it could make a server send a part of a response, in a way that margins do not cover. */
static bool asks_for_a_part(const struct head *request, const char *squeezed,
                            const struct field_line *line)
{
    static const char *const names[] = {"byterange",  "range",  "requestrange",
                                        "xbyterange", "xrange", NULL};
    struct range range;
    if (strcasecmp(line->name, "range") == 0)
        return !range_parse(line->value, &range);
    /* In an upload, such a field says where the body goes. */
    if (text_equal(request->method, "PUT") || text_equal(request->method, "PATCH"))
        return false;
    if (text_listed(squeezed, names))
        return true;
    return strstr(squeezed, "range") && strncasecmp(line->value, "bytes=", 6) == 0;
}

static enum drop_cause cause_under_credential(const struct inspection *inspection,
                                              const struct head *request, const char *squeezed,
                                              const struct field_line *line)
{
    /* These would encode the response, and with it any echo of the secret. */
    static const char *const encoding[] = {"acceptcharset",          "aim",
                                           "connectacceptencoding",  "grpcacceptencoding",
                                           "secwebsocketextensions", NULL};
    if (text_listed(squeezed, encoding))
        return DROP_HARMLESS;
    if (asks_for_a_part(request, squeezed, line))
        return DROP_CREDENTIAL;
    if (!names_a_credential(inspection->record->rule, squeezed))
        return DROP_NONE;
    if (read_is_issued_cookie(inspection, line))
        return DROP_HARMLESS;
    if (strcasecmp(line->name, "authorization") == 0 && signing_is_bought(inspection, line->value))
        return DROP_NONE;
    if (!credential_is_placeholder(&inspection->record->rule->credential, line->value))
        return DROP_CREDENTIAL;
    return inspection->secure ? DROP_HARMLESS : DROP_PLAIN_HTTP;
}

enum drop_cause write_drop_cause(const struct inspection *inspection, const struct head *request,
                                 const struct field_line *line)
{
    static const char *const other_host[] = {"forwarded", "xforwardedhost",    "xforwardedserver",
                                             "xhost",     "xhttphostoverride", "xoriginalhost",
                                             NULL};
    static const char *const other_method[] = {"xhttpmethod", "xhttpmethodoverride",
                                               "xmethodoverride", NULL};
    static const char *const other_path[] = {"xoriginalurl", "xrewriteurl", NULL};
    const struct rule *rule = inspection->record->rule;
    AUTO_FREE char *squeezed = write_squeeze(line->name);
    if (text_listed(squeezed, other_host))
        return DROP_OTHER_HOST;
    if (rule->methods.count && text_listed(squeezed, other_method))
        return DROP_METHODS;
    if (rule->paths.count && text_listed(squeezed, other_path))
        return DROP_PATHS;
    if ((inspection->routed || rule->protocols[PROTOCOL_GRAPHQL_QUERY]) &&
        (text_listed(squeezed, other_method) || text_listed(squeezed, other_path)))
        return DROP_ROUTING;
    return rule->credential.header ? cause_under_credential(inspection, request, squeezed, line)
                                   : DROP_NONE;
}

void write_filter_fields(const struct inspection *inspection, const struct head *request,
                         struct fields *fields)
{
    size_t kept = 0;
    for (size_t i = 0; i < fields->count; i++) {
        struct field_line line = fields->items[i];
        enum drop_cause cause = write_drop_cause(inspection, request, &line);
        if (cause == DROP_NONE) {
            fields->items[kept++] = line;
            continue;
        }
        dropped_add(&inspection->record->dropped, line.name, cause);
        memory_forget(line.name);
        memory_forget(line.value);
    }
    fields->count = kept;
}

/* Azure's storage takes Range in place of a field of its own, and Range can be given margins. */
static void unify_range(struct head *request)
{
    struct fields *fields = &request->fields;
    struct range range;
    if (text_equal(request->method, "GET") &&
        range_parse(fields_get(fields, "x-ms-range"), &range)) {
        fields_remove(fields, "x-ms-range");
        range_set(fields, &range);
    }
}

static bool is_byte_range(const char *squeezed, const char *value)
{
    static const char *const keys[] = {"byterange", "bytes", "range", NULL};
    AUTO_FREE char *field = xformat("%s%s", text_starts(value, "bytes=") ? "" : "bytes=", value);
    struct range range;
    field[strcspn(field, ",")] = '\0';
    return text_listed(squeezed, keys) && range_parse(field, &range);
}

static bool endangers_the_secret(const struct rule *rule, const char *key, const char *value)
{
    AUTO_FREE char *squeezed = write_squeeze(key);
    if (names_a_credential(rule, squeezed) || text_equal(squeezed, "key"))
        return true;
    return is_byte_range(squeezed, value);
}

/* Web frameworks take the key _method in place of the request's own method. */
static bool may_become(const struct inspection *inspection, const char *method)
{
    const struct record *record = inspection->record;
    struct decision decision = {REASON_ALLOWED, .rule = record->rule};
    if (inspection->routed)
        decision =
            policy_decide_request(inspection->policy, &record->target, method, inspection->path);
    return decision.reason == REASON_ALLOWED && decision.rule == record->rule &&
           rule_allows_method(record->rule, method);
}

static enum reason check_query(const struct inspection *inspection, const char *query)
{
    const struct rule *rule = inspection->record->rule;
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    if (rule->query.count)
        return query_is_listed(inspection, query) ? REASON_ALLOWED : REASON_QUERY;
    while (query_next(&query, &key, &value)) {
        if (text_equal(key, "_method") && !may_become(inspection, text_map(value, toupper)))
            return inspection_refuse(inspection, REASON_METHOD, value);
        if (rule->credential.header && !query_key_is_ours(rule, key) &&
            endangers_the_secret(rule, key, value))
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
    if (rule->credential.header)
        unify_range(request);
    write_filter_fields(inspection, request, &request->fields);
    return query ? check_query(inspection, query + 1) : REASON_ALLOWED;
}
