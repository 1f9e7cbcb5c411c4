#include "proxy/inspect/json/request.h"

#include "base/net/url.h"
#include "base/text.h"
#include "proxy/inspect/json/graphql.h"
#include "proxy/inspect/json/pointers.h"
#include "proxy/inspect/json/strict.h"
#include "proxy/inspect/read.h"

#include <ctype.h>

static bool is_graphql(const struct inspection *inspection)
{
    return inspection->record->rule->protocols[PROTOCOL_GRAPHQL_QUERY];
}

/* Any other key might name a stored operation, which the proxy cannot see. */
static bool is_graphql_key(const char *key)
{
    return text_listed(key, (const char *const[]){"query", "variables", "operationName", NULL});
}

static bool names_stored_operation(json_t *extensions)
{
    const char *key;
    const json_t *value;
    json_object_foreach (extensions, key, value)
        if (!keys_are_alike(key, "clientLibrary"))
            return true;
    return !json_is_object(extensions) && !json_is_null(extensions);
}

static const char *find_fault_in_call(struct inspection *inspection, json_t *call)
{
    const json_t *query = json_object_get(call, "query");
    const char *key, *document = json_string_value(query);
    json_t *value;
    json_object_foreach (call, key, value)
        if (text_equal(key, "extensions") ? names_stored_operation(value) : !is_graphql_key(key))
            return "it has more than query, variables and operationName";
    if (!document || strlen(document) < json_string_length(query))
        return "it has no query as text";
    return graphql_find_fault(document, &inspection->values);
}

static const char *find_fault_in_body(struct inspection *inspection, json_t *document)
{
    const char *fault = NULL;
    if (!json_is_array(document))
        return find_fault_in_call(inspection, document);
    for (size_t i = 0; !fault && i < json_array_size(document); i++)
        fault = find_fault_in_call(inspection, json_array_get(document, i));
    return fault;
}

static enum filter_step step(struct inspection *inspection, struct buffer *held, bool ended)
{
    AUTO_JSON json_t *document = NULL;
    if (!ended)
        return FILTER_HOLD;
    if (held->length == 0)
        return FILTER_SEND;
    if (!strict_json_read(inspection, held, &document))
        return FILTER_REFUSE;
    const char *fault = is_graphql(inspection) ? find_fault_in_body(inspection, document) : NULL;
    if (fault)
        return inspection_refuse_body(inspection, REASON_NOT_A_QUERY, fault);
    return pointers_check(inspection, document) ? FILTER_SEND : FILTER_REFUSE;
}

/* Servers read a form's query with a space for each +. */
static const char *find_fault_in_url(struct inspection *inspection, const struct head *request,
                                     const char *given)
{
    const struct rule *rule = inspection->record->rule;
    AUTO_FREE char *spaced = xstrdup(given);
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    const char *fault = strchr(given, ';') ? "its URL has a semicolon" : NULL, *rest = spaced;
    for (char *plus = spaced; (plus = strchr(plus, '+'));)
        *plus = ' ';
    while (!fault && query_next(&rest, &key, &value)) {
        if (text_equal(key, "query"))
            fault = graphql_find_fault(value, &inspection->values);
        else if (!is_graphql_key(key) && !choices_name(&rule->query, key) &&
                 !query_key_is_ours(rule, key))
            fault = "its URL has more than query, variables and operationName";
        else if (is_graphql_key(key) && head_has_body(request))
            fault = "it has a part in its URL and a part in its body";
    }
    return fault;
}

/* Some frameworks merge the query into the body. */
static enum reason check_query(struct inspection *inspection, const struct head *request,
                               const char *query)
{
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    const char *fault =
        is_graphql(inspection) ? find_fault_in_url(inspection, request, query) : NULL;
    if (fault)
        return inspection_refuse(inspection, REASON_NOT_A_QUERY, fault);
    while (query_next(&query, &key, &value))
        if (pointers_start_with(inspection->record->rule, key))
            return inspection_refuse(inspection, REASON_BAD_JSON, "its URL has a checked key too");
    return REASON_ALLOWED;
}

/* Under any other type or charset, a server would find other values in the same bytes. */
static bool is_json_type(const char *given)
{
    AUTO_FREE char *type = text_map(xstrdup(given), tolower);
    char *parameters = type + strcspn(type, "; \t"), *out = parameters;
    for (const char *at = parameters; *at; at++)
        if (!strchr(" \t\"", *at))
            *out++ = *at;
    *out = '\0';
    if (*parameters && !text_equal(parameters, ";charset=utf-8") &&
        !text_equal(parameters, ";charset=utf8"))
        return false;
    *parameters = '\0';
    return text_made_of(type, "/+.-_") && !strstr(type, "form") && !strstr(type, "multipart") &&
           (text_equal(type, "application/json") || text_matches("application/*+json", type) ||
            text_matches("application/x-amz-json-1.*", type));
}

enum reason json_request_check(struct inspection *inspection, struct head *request)
{
    static const struct body_filter filter = {step, .needs_all = true};
    const char *query = strchr(request->path, '?');
    if (request->websocket)
        return REASON_UPGRADE;
    enum reason reason = query ? check_query(inspection, request, query + 1) : REASON_ALLOWED;
    if (reason != REASON_ALLOWED || !head_has_body(request))
        return reason;
    AUTO_FREE char *type = fields_join(&request->fields, "content-type");
    if (type && !is_json_type(type))
        return inspection_refuse(inspection, REASON_BAD_JSON, "its Content-Type is another");
    if (!type)
        fields_add(&request->fields, "Content-Type", "application/json");
    fields_remove(&request->fields, "content-encoding");
    inspection->filter = &filter;
    return REASON_ALLOWED;
}
