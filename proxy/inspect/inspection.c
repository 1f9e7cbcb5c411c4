#include "proxy/inspect/inspection.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/path.h"
#include "netpolicy/request.h"
#include "proxy/inspect/json/request.h"
#include "proxy/inspect/protocols/protocols.h"
#include "proxy/inspect/read.h"
#include "proxy/inspect/signing.h"
#include "proxy/inspect/write.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum {
    DOCUMENT_MAX = 4 << 20
};

enum reason inspection_refuse(const struct inspection *inspection, enum reason reason,
                              const char *detail)
{
    struct record *record = inspection->record;
    text_copy(record->detail, sizeof record->detail, detail ? detail : "");
    return reason;
}

static bool has_dot_segment(const char *path)
{
    return strstr(path, "/./") || strstr(path, "/../") || text_ends(path, "/.") ||
           text_ends(path, "/..");
}

char *inspection_resolve(const struct inspection *inspection, const char *path,
                         const char *reference)
{
    struct target host = inspection->record->target;
    bool secure = strncasecmp(reference, "https:", strlen("https:")) == 0 ||
                  (inspection->secure && strncasecmp(reference, "http:", strlen("http:")) != 0);
    AUTO_FREE char *resolved = url_resolve(reference, path, inspection->secure, &host);
    if (!resolved)
        return NULL;
    /* A client resolves dot segments before it asks. A signature may cover any other spelling. */
    size_t length = strcspn(resolved, "?");
    AUTO_FREE char *normal = xstrndup(resolved, length);
    if (has_dot_segment(normal))
        text_replace(&normal, path_normalise(resolved, length));
    AUTO_FREE char *whole = xformat("%s%s", normal, resolved + length);
    return lock_url(secure, &host, whole);
}

enum reason inspection_choose_rule(struct inspection *inspection, const struct head *request)
{
    struct record *record = inspection->record;
    inspection->path = xstrdup(request->path);
    inspection->routed = policy_tells_requests_apart(inspection->policy, &record->target);
    if (!inspection->routed)
        return REASON_ALLOWED;
    struct decision decision =
        policy_decide_request(inspection->policy, &record->target, request->method, request->path);
    AUTO_FREE char *detail = xstrndup(request->path, strcspn(request->path, "?"));
    record->rule = decision.rule;
    if (decision.denial)
        text_replace(&detail, xformat("the entry at %s", decision.denial->origin));
    if (decision.reason == REASON_METHOD)
        text_replace(&detail, xstrdup(request->method));
    return decision.reason == REASON_ALLOWED
               ? REASON_ALLOWED
               : inspection_refuse(inspection, decision.reason, detail);
}

/* The path that was matched is the one that is sent. */
static enum reason check_paths(const struct inspection *inspection, struct head *request)
{
    const struct strings *paths = &inspection->record->rule->paths;
    size_t length = strcspn(request->path, "?");
    if (paths->count == 0 && !inspection->routed)
        return REASON_ALLOWED;
    AUTO_FREE char *normal = request->path[0] == '/' ? path_normalise(request->path, length) : NULL;
    if (!normal || (paths->count && !path_matches(paths, normal)))
        return inspection_refuse(inspection, REASON_PATH, normal);
    text_replace(&request->path, xformat("%s%s", normal, request->path + length));
    return REASON_ALLOWED;
}

static enum body_coding coding_of(const struct head *request)
{
    const char *coding = fields_get(&request->fields, "content-encoding");
    if (fields_count(&request->fields, "content-encoding") > 1)
        return CODING_OTHER;
    if (!coding || strcasecmp(coding, "identity") == 0)
        return CODING_NONE;
    return strcasecmp(coding, "gzip") == 0 ? CODING_GZIP : CODING_OTHER;
}

static enum reason check(struct inspection *inspection, struct head *request)
{
    const struct rule *rule = inspection->record->rule;
    enum reason reason = check_paths(inspection, request);
    if (reason == REASON_ALLOWED)
        reason = (rule_rebuilds(rule) ? read_request : write_request)(inspection, request);
    if (reason == REASON_ALLOWED && rule_checks_json(rule))
        reason = json_request_check(inspection, request);
    if (reason == REASON_ALLOWED && rule->credential.header)
        reason = signing_prepare(inspection, request);
    if (reason == REASON_ALLOWED && inspection->filter && inspection->filter->needs_all &&
        request->length > FILTER_HELD_MAX)
        return REASON_BODY_TOO_LARGE;
    return reason;
}

enum reason inspection_request(struct inspection *inspection, struct head *request)
{
    const struct rule *rule = inspection->record->rule;
    if (strchr(request->path, '#'))
        return REASON_BAD_REQUEST;
    inspection->record->refs = &inspection->refs;
    inspection->record->values = &inspection->values;
    inspection->coding = coding_of(request);
    if (inspection->policy->logs_urls)
        needs_note_url(inspection, request);
    if (rule->learns)
        needs_note(inspection, request);
    enum reason reason = check(inspection, request);
    if (reason == REASON_ALLOWED && inspection->credential) {
        inspection->redactor.credential = credential_hold(inspection->credential);
        inspection->margin = inspection->credential->needles.reach;
        margins_add(&inspection->margins, inspection->margin, request);
    }
    if (reason == REASON_ALLOWED && rule->locked)
        resume_choose_part(inspection);
    /* A response that has to be searched must come uncompressed. */
    if (inspection->credential || protocols_read_response(inspection) ||
        inspection->locked.is_index)
        fields_set(&request->fields, "Accept-Encoding", "identity");
    return reason;
}

void inspection_end_operation(struct inspection *inspection)
{
    if (inspection->state)
        inspection->operation->release(inspection->state);
    inspection->operation = NULL;
    inspection->state = NULL;
}

void inspection_request_trailers(const struct inspection *inspection, const struct head *request,
                                 struct fields *trailers)
{
    if (rule_rebuilds(inspection->record->rule) || inspection->filter)
        fields_free(trailers);
    else
        write_filter_fields(inspection, request, trailers);
}

static void redact_fields(const struct redactor *redactor, const struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        redact_text(redactor, fields->items[i].name);
        redact_text(redactor, fields->items[i].value);
    }
}

/* Whether it says that the content is compressed, or in a charset that does not extend ASCII. */
static bool names_an_encoding(const struct field_line *line)
{
    static const char *const codings[] = {"connect-content-encoding", "content-encoding",
                                          "grpc-encoding", "sec-websocket-extensions"};
    static const char *const charsets[] = {"utf-16*", "utf-32*",    "utf-7*", "ucs*",  "unicode*",
                                           "ebcdic*", "ibm[0-25]*", "cp0*",   "cp500*"};
    for (size_t i = 0; i < COUNT(codings); i++)
        if (strcasecmp(line->name, codings[i]) == 0)
            return *line->value && strcasecmp(line->value, "identity") != 0;
    const char *charset = strcasestr(line->value, "charset=");
    if (!charset || strcasecmp(line->name, "content-type") != 0)
        return false;
    charset += strlen("charset=");
    charset += *charset == '"';
    for (size_t i = 0; i < COUNT(charsets); i++)
        if (fnmatch(charsets[i], charset, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool is_stored(const struct fields *fields)
{
    const char *tag = fields_get(fields, "etag");
    return tag && *tag == '"' && fields_get(fields, "last-modified");
}

/* False if the secret could be in the body, and not be found. */
static bool prepare_search(struct inspection *inspection, const struct head *request,
                           struct head *response)
{
    bool has_body = !response_is_bodiless(request, response) || response->status < 200;
    for (size_t i = 0; i < response->fields.count; i++) {
        const struct field_line *line = &response->fields.items[i];
        if (!names_an_encoding(line))
            continue;
        /* The compressed length of a page that echoes the secret and a guess tells how near that
         * is. */
        if (!has_body) {
            response->has_length &= is_stored(&response->fields);
            continue;
        }
        if (inspection->is_gzipped || strcasecmp(line->name, "content-encoding") != 0 ||
            strcasecmp(line->value, "gzip") != 0 || response->status < 200 ||
            response->status == 206 || inspection->margins.asked ||
            response->length > FILTER_HELD_MAX)
            return false;
        inspection->is_gzipped = true;
    }
    return margins_plan(&inspection->margins, inspection->margin, request, response);
}

enum reason inspection_response(struct inspection *inspection, const struct head *request,
                                struct head *response)
{
    struct redactor *redactor = &inspection->redactor;
    const struct fields *fields = &response->fields;
    const char *type = fields_get(fields, "content-type");
    if (inspection->locked.count && text_equal(request->method, "GET"))
        resume_response(inspection, response);
    /* A client that saw this would ask for a file in many parts, and use up its fetches. */
    if (inspection->locked.count)
        fields_remove(&response->fields, "accept-ranges");
    if (redactor->credential && !prepare_search(inspection, request, response))
        return REASON_ENCODED;
    if (!redactor->credential && inspection->margins.asked &&
        !margins_plan(&inspection->margins, 0, request, response))
        return REASON_BAD_RESPONSE;
    redactor->grpc = type && text_starts(type, "application/grpc") &&
                     !text_starts(type, "application/grpc-web-text");
    redact_text(redactor, response->phrase);
    redact_fields(redactor, fields);
    /* It would send the client to QUIC, or to another host, and neither is there. */
    fields_remove(&response->fields, "alt-svc");
    read_learn(inspection, response);
    protocols_learn(inspection, request, response);
    if (response->status > 200)
        inspection_end_operation(inspection);
    inspection->buys_token &= response->status < 300;
    return REASON_ALLOWED;
}

static bool ends_an_object(const struct buffer *text)
{
    size_t length = text->length;
    while (length && isspace(text->data[length - 1]))
        length--;
    return length && text->data[length - 1] == '}';
}

/* The client may use what a document gives it the moment that it has the last byte. */
static void learn_document(struct inspection *inspection, const struct buffer *data)
{
    AUTO_JSON json_t *document = NULL;
    struct error incomplete;
    if (inspection->document.length + data->length > DOCUMENT_MAX)
        return;
    buffer_add(&inspection->document, data->data, data->length);
    if (!ends_an_object(data) || !json_parse(&inspection->document, &document, &incomplete))
        return;
    if (inspection->operation && inspection->operation->read_document)
        inspection->operation->read_document(inspection, document);
    if (inspection->buys_token)
        signing_learn_tokens(inspection, document);
}

static void learn_content(struct inspection *inspection, const struct buffer *data)
{
    const struct operation *operation = inspection->operation;
    if (inspection->buys_token || (operation && operation->read_document))
        learn_document(inspection, data);
    if (operation && operation->read_response)
        operation->read_response(inspection, data);
}

void inspection_response_data(struct inspection *inspection, const struct head *request,
                              struct buffer *data)
{
    struct locked *locked = &inspection->locked;
    redact_stream(&inspection->redactor, data);
    locked->received += data->length;
    if (locked->is_index && locked->downloading)
        links_scan(inspection, request->path, data);
    margins_cut(&inspection->margins, data);
    learn_content(inspection, data);
}

void inspection_response_end(struct inspection *inspection, const struct head *request,
                             struct buffer *body, struct fields *trailers)
{
    AUTO_BUFFER struct buffer rest = {0};
    redact_finish(&inspection->redactor, &rest);
    if (inspection->locked.is_index && inspection->locked.downloading)
        links_scan(inspection, request->path, &rest);
    margins_cut(&inspection->margins, &rest);
    learn_content(inspection, &rest);
    if (inspection->buys_token)
        signing_learn_form(inspection);
    buffer_move(body, &rest, rest.length);
    redact_fields(&inspection->redactor, trailers);
}

void inspection_response_cut(const struct inspection *inspection)
{
    resume_note_cut(inspection);
}

void inspection_free(struct inspection *inspection)
{
    locked_free(&inspection->locked);
    memory_forget(inspection->url);
    memory_forget(inspection->path);
    strings_free(&inspection->refs);
    strings_free(&inspection->values);
    buffer_free(&inspection->document);
    redactor_free(&inspection->redactor);
    inspection_end_operation(inspection);
}
