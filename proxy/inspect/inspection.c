#include "proxy/inspect/inspection.h"

#include "base/text.h"
#include "netpolicy/path.h"
#include "proxy/inspect/git.h"
#include "proxy/inspect/needs.h"
#include "proxy/inspect/oci.h"
#include "proxy/inspect/read.h"
#include "proxy/inspect/write.h"

#include <stdlib.h>
#include <string.h>

enum reason inspection_refuse(const struct inspection *inspection, enum reason reason,
                              const char *detail)
{
    struct record *record = inspection->record;
    text_copy(record->detail, sizeof record->detail, detail ? detail : "");
    return reason;
}

/* The path that was matched is the one that is sent. */
static enum reason check_paths(const struct inspection *inspection, struct head *request)
{
    const struct strings *paths = &inspection->record->rule->paths;
    size_t length = strcspn(request->path, "?");
    if (paths->count == 0)
        return REASON_ALLOWED;
    AUTO_FREE char *normal = request->path[0] == '/' ? path_normalise(request->path, length) : NULL;
    if (!normal || !path_matches(paths, normal))
        return inspection_refuse(inspection, REASON_PATH, normal);
    text_replace(&request->path, xformat("%s%s", normal, request->path + length));
    return REASON_ALLOWED;
}

enum reason inspection_request(struct inspection *inspection, struct head *request)
{
    const struct rule *rule = inspection->record->rule;
    if (strchr(request->path, '#'))
        return REASON_BAD_REQUEST;
    if (rule->learns)
        needs_note(inspection, request);
    enum reason reason = check_paths(inspection, request);
    if (reason == REASON_ALLOWED)
        reason = (rule->access == ACCESS_READ ? read_request : write_request)(inspection, request);
    /* A response that has to be searched must come uncompressed. */
    if (inspection->redactor.secret || inspection->errand != ERRAND_PLAIN)
        fields_set(&request->fields, "Accept-Encoding", "identity");
    return reason;
}

void inspection_request_trailers(const struct inspection *inspection, struct fields *trailers)
{
    if (inspection->record->rule->access == ACCESS_READ)
        fields_free(trailers);
    else
        write_filter_fields(inspection->record->rule, trailers);
}

void inspection_sign(const struct inspection *inspection, struct head *request)
{
    const struct credential *credential = &inspection->record->rule->credential;
    /* A registry gave its token in exchange for the credential, and takes only the token. */
    bool has_token =
        inspection->record->rule->oci_pull && fields_get(&request->fields, "authorization");
    if (!inspection->redactor.secret || !inspection->secure || has_token)
        return;
    AUTO_FREE char *value =
        xformat("%s%s", credential->prefix ? credential->prefix : "", inspection->redactor.secret);
    fields_set(&request->fields, credential->header, value);
}

static void redact_fields(const char *secret, const struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        redact_text(secret, fields->items[i].name);
        redact_text(secret, fields->items[i].value);
    }
}

static bool is_encoded(const struct fields *fields)
{
    for (size_t i = 0; i < fields->count; i++) {
        const struct field_line *line = &fields->items[i];
        if ((strcasecmp(line->name, "content-encoding") == 0 ||
             strcasecmp(line->name, "grpc-encoding") == 0) &&
            strcasecmp(line->value, "identity") != 0)
            return true;
    }
    return false;
}

enum reason inspection_response(struct inspection *inspection, const struct head *request,
                                struct head *response)
{
    const char *secret = inspection->redactor.secret;
    const struct fields *fields = &response->fields;
    const char *type = fields_get(fields, "content-type");
    if (secret && is_encoded(fields))
        return REASON_ENCODED;
    if (type && text_starts(type, "application/grpc") &&
        !text_starts(type, "application/grpc-web-text"))
        inspection->redactor.framing = FRAMING_GRPC;
    redact_text(secret, response->phrase);
    redact_fields(secret, fields);
    /* It would send the client to QUIC, or to another host, and neither is there. */
    fields_remove(&response->fields, "alt-svc");
    read_learn(inspection, request, response);
    if (inspection->record->rule->oci_pull && response->status == 401)
        oci_learn_realm(inspection, request, response);
    if (response->status > 200)
        inspection->errand = ERRAND_PLAIN;
    return REASON_ALLOWED;
}

void inspection_response_data(struct inspection *inspection, struct buffer *data)
{
    redact_stream(&inspection->redactor, data);
    if (inspection->errand == ERRAND_GIT_REFS)
        git_learn_commits(inspection, data);
    else if (inspection->errand == ERRAND_TOKEN && inspection->held.length < HEAD_MAX)
        buffer_add(&inspection->held, data->data, data->length);
    /* The client may use a token the moment that it has the last byte. */
    if (inspection->errand == ERRAND_TOKEN)
        oci_learn_token(inspection);
}

void inspection_response_end(struct inspection *inspection, struct buffer *body,
                             struct fields *trailers)
{
    redact_finish(&inspection->redactor, body);
    redact_fields(inspection->redactor.secret, trailers);
}

void inspection_free(struct inspection *inspection)
{
    buffer_free(&inspection->redactor.held);
    buffer_free(&inspection->held);
}
