#include "proxy/inspect/read.h"

#include "base/text.h"

#include <string.h>

enum {
    CHOICE_SIZE = 80
};

/* Chosen values are sent in this order and with these weights, whatever the client's were. */
static const char *const media_types[] = {
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.pypi.simple.v1+json",
    "application/vnd.npm.install-v1+json",
    "application/vnd.github+json",
    "application/x-git-upload-pack-result",
    "application/octet-stream",
    "text/event-stream",
    "application/vnd.pypi.simple.v1+html;q=0.9",
    "text/html;q=0.8",
    "application/json;q=0.8",
    "text/css;q=0.8",
    "application/xml;q=0.7",
    "text/plain;q=0.7",
    "*/*;q=0.1",
    NULL,
};
static const char *const encodings[] = {"gzip", "deflate", "br", "zstd", "identity", NULL};

static void add_choice(const struct fields *given, const char *name, const char *const *known,
                       struct fields *out)
{
    AUTO_BUFFER struct buffer chosen = {0};
    if (!fields_get(given, name))
        return;
    for (; *known; known++) {
        char bare[CHOICE_SIZE];
        text_copy(bare, size_min(sizeof bare, strcspn(*known, ";") + 1), *known);
        if (fields_list(given, name, bare))
            buffer_format(&chosen, "%s%s", chosen.length ? ", " : "", *known);
    }
    char *text = buffer_text(&chosen);
    if (!strchr(text, ','))
        text[strcspn(text, ";")] = '\0';
    if (*text)
        fields_add(out, name, text);
}

static bool add_number(const char *text, size_t length, struct buffer *out)
{
    uint64_t number;
    if (length && text_number(text, length, INT64_MAX, &number)) {
        buffer_add_decimal(out, number);
        return true;
    }
    return length == 0;
}

/* One range of bytes: RFC 9110, section 14.1.2. Without it the server sends the whole. */
static void add_range(const char *given, struct fields *out)
{
    AUTO_BUFFER struct buffer range = {0};
    const char *first = given && strncasecmp(given, "bytes=", 6) == 0 ? given + 6 : NULL;
    const char *dash = first ? strchr(first, '-') : NULL;
    if (!dash || strlen(first) == 1)
        return;
    buffer_add_text(&range, "bytes=");
    if (!add_number(first, (size_t)(dash - first), &range))
        return;
    buffer_add_text(&range, "-");
    if (add_number(dash + 1, strlen(dash + 1), &range))
        fields_add(out, "Range", buffer_text(&range));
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
    if (!token ||
        !issued_find(inspection->issued, ISSUED_BEARER, &inspection->record->target, token))
        return;
    AUTO_FREE char *value = xformat("Bearer %s", token);
    fields_add(out, "Authorization", value);
}

void read_rebuild_fields(const struct inspection *inspection, struct head *request)
{
    struct fields given = request->fields, *out = &request->fields;
    bool git = inspection->errand == ERRAND_GIT_REFS || inspection->errand == ERRAND_GIT_FETCH;
    *out = (struct fields){0};
    /* Some hosts serve git's protocol only to an agent whose name starts so. */
    fields_add(out, "User-Agent", git ? "git/2 (egress)" : "egress");
    add_choice(&given, "Accept", media_types, out);
    add_choice(&given, "Accept-Encoding", encodings, out);
    add_bearer(inspection, fields_get(&given, "authorization"), out);
    /* A date alone could hide a change that the entity tag would have shown. */
    if (add_validator(inspection, &given, "If-None-Match", out))
        add_validator(inspection, &given, "If-Modified-Since", out);
    /* Without its condition, a range could join the halves of two different files. */
    if (add_validator(inspection, &given, "If-Range", out) &&
        add_validator(inspection, &given, "If-Match", out) &&
        add_validator(inspection, &given, "If-Unmodified-Since", out))
        add_range(fields_get(&given, "range"), out);
    if (inspection->errand == ERRAND_GIT_FETCH)
        fields_add(out, "Content-Type", "application/x-git-upload-pack-request");
    fields_free(&given);
}
