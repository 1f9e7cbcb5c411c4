#include "proxy/inspect/read.h"

#include "base/text.h"
#include "proxy/inspect/protocols/protocols.h"
#include "proxy/inspect/signing.h"
#include "proxy/inspect/write.h"

#include <fnmatch.h>
#include <string.h>

/* Without it the server sends the whole. */
static void add_range(const char *given, struct fields *out)
{
    struct range range;
    if (range_parse(given, &range))
        range_set(out, &range);
}

/* False if the request has this condition, and it had to be left out. */
static bool add_validator(const struct inspection *inspection, const struct fields *given,
                          const char *name, struct fields *out)
{
    const char *value = fields_get(given, name);
    if (!value ||
        !issued_find(inspection->issued, ISSUED_VALIDATOR, &inspection->record->target, value))
        return !value;
    fields_add(out, name, value);
    return true;
}

static void add_bearer(const struct inspection *inspection, const char *given, struct fields *out)
{
    const char *token = given && strncasecmp(given, "Bearer ", 7) == 0 ? given + 7 : NULL;
    const char *source =
        token ? issued_find(inspection->issued, ISSUED_BEARER, &inspection->record->target, token)
              : NULL;
    if (!source || (text_starts(source, BEARER_BOUGHT) && !signing_is_bought(inspection, given)))
        return;
    /* A token repeats the scope that was asked for. */
    if (rule_is_closed(inspection->record->rule) && !text_equal(source, BEARER_CLOSED))
        return;
    AUTO_FREE char *value = xformat("Bearer %s", token);
    fields_add(out, "Authorization", value);
}

/* To write with no credential, a workload needs its own login. */
static void add_login(const struct inspection *inspection, const char *given, struct fields *out)
{
    const struct rule *rule = inspection->record->rule;
    if (given && rule->access == ACCESS_WRITE && !rule->credential.header)
        fields_add(out, "Authorization", given);
    else
        add_bearer(inspection, given, out);
}

/* What common clients send unasked, and without which they get the same content. */
static bool is_harmless(const struct field_line *line)
{
    static const char *const patterns[] = {
        /* Caching and transport */
        "accept", "accept-charset", "accept-encoding", "cache-control", "content-encoding",
        "content-type", "expect", "cache-store", "expires", "if-modified-since", "if-none-match",
        "if-range", "pragma", "priority", "te",
        /* Browsers */
        "dnt", "origin", "referer", "sec-*", "upgrade-insecure-requests",
        /* Package managers and git */
        "cargo-protocol", "docker-distribution-api-version", "git-protocol", "npm-*", "pacote-*",
        /* Tracing */
        "baggage", "traceparent", "tracestate", "x-amzn-trace-id", "x-request-id",
        /* AWS's clients */
        "amz-sdk-*", "x-amz-checksum-mode", "x-amz-content-sha256", "x-amz-date"};
    /* A client that was not asked for a language names English, or takes any. */
    if (strcasecmp(line->name, "accept-language") == 0)
        return text_starts(line->value, "en") || strchr(line->value, '*');
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (fnmatch(patterns[i], line->name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* A fix must undo all that stands in the way, so what `write` would also drop comes first. */
static enum drop_cause cause_of(const struct inspection *inspection, const struct head *request,
                                const struct field_line *line)
{
    enum drop_cause cause = write_drop_cause(inspection, request, line);
    if (cause != DROP_NONE)
        return cause;
    if (read_is_issued_cookie(inspection, line))
        return DROP_HARMLESS;
    if (write_is_credential(line->name))
        return DROP_READ_LOGIN;
    if (is_harmless(line))
        return DROP_HARMLESS;
    if (inspection->locked.resumes && strncasecmp(line->name, "if-", 3) == 0)
        return DROP_HARMLESS; /* the proxy judges the condition itself */
    if (strcasecmp(line->name, "range") == 0)
        return inspection->record->rule->locked ? DROP_HARMLESS : DROP_READ_ALWAYS;
    return DROP_READ;
}

static void note_dropped(const struct inspection *inspection, const struct fields *given,
                         const struct head *request)
{
    if (!accept_is_kept(given, &request->fields))
        dropped_add(&inspection->record->dropped, "accept", DROP_READ);
    for (size_t i = 0; i < given->count; i++) {
        const struct field_line *line = &given->items[i];
        if (!fields_get(&request->fields, line->name))
            dropped_add(&inspection->record->dropped, line->name,
                        cause_of(inspection, request, line));
    }
}

static void add_conditions(const struct inspection *inspection, const struct fields *given,
                           struct fields *out)
{
    /* A date alone could hide a change that the entity tag would have shown. */
    if (add_validator(inspection, given, "If-None-Match", out))
        add_validator(inspection, given, "If-Modified-Since", out);
    /* Without its condition, a range could join the halves of two different files. */
    if (add_validator(inspection, given, "If-Range", out) &&
        add_validator(inspection, given, "If-Match", out) &&
        add_validator(inspection, given, "If-Unmodified-Since", out))
        add_range(fields_get(given, "range"), out);
}

/* In the rule's order and spelling, and each as one line. */
static void add_kept(const struct inspection *inspection, const struct fields *given,
                     struct head *request)
{
    const struct strings *kept = &inspection->record->rule->headers;
    for (size_t i = 0; i < kept->count; i++) {
        AUTO_FREE char *name = xstrndup(kept->items[i], strcspn(kept->items[i], "="));
        AUTO_FREE char *value = fields_join(given, name);
        if (value && choices_allow(kept, name, value) &&
            write_drop_cause(inspection, request, &(struct field_line){name, value}) == DROP_NONE)
            fields_set(&request->fields, name, value);
    }
}

void read_rebuild_fields(struct inspection *inspection, struct head *request)
{
    struct fields given = request->fields, *out = &request->fields;
    const struct operation *operation = inspection->operation;
    *out = (struct fields){0};
    fields_add(out, "User-Agent",
               operation && operation->user_agent ? operation->user_agent : "egress");
    bool locked = inspection->record->rule->locked;
    (locked ? accept_rebuild_coarsely : accept_rebuild)(&given, out);
    add_login(inspection, fields_get(&given, "authorization"), out);
    if (!locked)
        add_conditions(inspection, &given, out);
    else if (text_equal(request->method, "GET"))
        resume_request(inspection, &given, out);
    add_kept(inspection, &given, request);
    if (operation && operation->content_type)
        fields_add(out, "Content-Type", operation->content_type);
    if (operation && operation->add_fields)
        operation->add_fields(inspection, &given, request);
    note_dropped(inspection, &given, request);
    fields_free(&given);
}
