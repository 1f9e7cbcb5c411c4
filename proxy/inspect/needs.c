/* For `egress learn`: what a request would need of a rule, beyond `access: read`. */
#include "proxy/inspect/write.h"

#include "base/net/url.h"
#include "base/text.h"
#include "proxy/inspect/protocols/git/git.h"
#include "proxy/inspect/read.h"

#include <stdlib.h>
#include <string.h>

static void note_query(const char *query, struct buffer *words)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    AUTO_FREE char *key = NULL;
    AUTO_FREE char *value = NULL;
    size_t before = words->length;
    while (query_next(&query, &key, &value))
        buffer_format(words, *key && !key[strspn(key, plain)] ? " ?%s" : " write%.0s", key);
    if (words->length == before)
        buffer_add_text(words, " write");
}

/* This asks the same question as a read rule would, of a copy. */
static void note_url(struct inspection *inspection, const struct head *request,
                     struct buffer *words)
{
    struct head copy = {.path = xstrdup(request->path)};
    enum reason reason = read_check_url(inspection, &copy);
    free(copy.path);
    if (read_find_issued(inspection, request->path))
        buffer_add_text(words, " issued");
    if (reason == REASON_QUERY)
        note_query(strchr(request->path, '?') + 1, words);
    else if (reason != REASON_ALLOWED)
        buffer_add_text(words, " write");
    else if (inspection->state)
        buffer_format(words, " %s", protocol_names[inspection->operation->protocol]);
}

static void note_credentials(const struct inspection *inspection, const struct head *request,
                             struct buffer *words)
{
    for (size_t i = 0; i < request->fields.count; i++) {
        const struct field_line *line = &request->fields.items[i];
        /* Servers hand out cookies unasked, and a download seldom needs one back. */
        if (!write_is_credential(line->name) || strcasecmp(line->name, "cookie") == 0)
            continue;
        bool issued = strncasecmp(line->value, "Bearer ", 7) == 0 &&
                      issued_find(inspection->issued, ISSUED_BEARER, &inspection->record->target,
                                  line->value + 7);
        buffer_add_text(words, issued ? " oci-pull" : " credential");
    }
}

void needs_note_url(struct inspection *inspection, const struct head *request)
{
    struct record *record = inspection->record;
    const char *path = request->path;
    bool downloads = text_equal(request->method, "GET") || text_equal(request->method, "HEAD") ||
                     text_ends(path, GIT_FETCH_PATH);
    if (!downloads || path[0] != '/' || strlen(path) > LOCK_URL_MAX ||
        (record->rule->access != ACCESS_READ && !record->rule->learns))
        return;
    if (!strchr(path, '?') || !read_find_issued(inspection, path))
        record->url = inspection->url = lock_url(inspection->secure, &record->target, path);
}

void needs_note(struct inspection *inspection, const struct head *request)
{
    struct record *record = inspection->record;
    AUTO_BUFFER struct buffer words = {0};
    bool reads = (text_equal(request->method, "GET") || text_equal(request->method, "HEAD")) &&
                 !head_has_body(request) && !request->websocket;
    const struct operation *operation = protocols_recognise(inspection, request);
    inspection->operation = operation;
    if (operation && !operation->check_query)
        buffer_format(&words, " %s", protocol_names[operation->protocol]);
    else if (!reads || request->path[0] != '/')
        buffer_add_text(&words, " write");
    else
        note_url(inspection, request, &words);
    /* Learning rewrites nothing. An operation goes on to note a push, or to read the response. */
    if (operation == &git_push)
        inspection->filter = operation->filter;
    else if (!operation || !operation->read_document)
        inspection_end_operation(inspection);
    note_credentials(inspection, request, &words);
    text_copy(record->detail, sizeof record->detail,
              words.length > sizeof record->detail ? "write"
                                                   : buffer_text(&words) + (words.length > 0));
}
