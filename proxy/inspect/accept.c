/* Accept and Accept-Encoding under `read`, where a client may only choose among known values. */
#include "proxy/inspect/read.h"

#include "base/buffer.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Chosen values are sent in this order and with these weights, whatever the client's were. */
static const char *const media_types[] = {
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.pypi.simple.v1+json",
    "application/vnd.npm.install-v1+json",
    "application/vnd.github+json",
    "application/vnd.github.v3+json",
    "application/vnd.github.raw+json",
    "application/vnd.github.raw",
    "application/vnd.github.v3.raw",
    "application/vnd.github.sha",
    "application/vnd.github.3.sha",
    "application/vnd.github.diff",
    "application/vnd.github.patch",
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
enum {
    MANIFEST_TYPES = 4 /* the first of those, among which a registry chooses */
};

/* One of them or none, with gzip or not, and with a Range or not. */
_Static_assert(COUNT(media_types) * 2 * 2 <= LOCK_HEADER_FORMS, "the bound counts each form");

static const char *const encodings[] = {"gzip", "deflate", "br", "zstd", "identity", NULL};

/* One element of a list: RFC 9110, section 12.4.2. */
struct choice {
    const char *value;
    size_t length;
    double weight;
    bool qualified; /* it has a parameter that is neither its weight nor a charset */
};

static bool next_choice(const char **list, struct choice *choice)
{
    const char *at = *list + strspn(*list, ", \t");
    *choice = (struct choice){at, strcspn(at, ",; \t"), .weight = 1};
    while (*(at += strcspn(at, ",;")) == ';') {
        at += strspn(at, "; \t");
        if (strncasecmp(at, "q=", 2) == 0)
            choice->weight = strtod(at + 2, NULL);
        else if (strncasecmp(at, "charset=", 8) != 0)
            choice->qualified = true;
    }
    *list = at;
    return at > choice->value;
}

static bool is_same(const struct choice *a, const struct choice *b)
{
    return a->length == b->length && strncasecmp(a->value, b->value, a->length) == 0;
}

/* 0 if the list does not have it. */
static double weight_in(const char *list, const struct choice *wanted)
{
    for (struct choice choice; next_choice(&list, &choice);)
        if (is_same(&choice, wanted))
            return choice.weight;
    return 0;
}

/* All the fields of this name as one list, on the heap. */
static char *join(const struct fields *fields, const char *name)
{
    char *list = fields_join(fields, name);
    return list ? list : xstrdup("");
}

static void add_choices(const struct fields *given, const char *name, const char *const *known,
                        struct fields *out)
{
    AUTO_BUFFER struct buffer chosen = {0};
    if (!fields_get(given, name))
        return;
    AUTO_FREE char *list = join(given, name);
    for (; *known; known++)
        if (weight_in(list, &(struct choice){*known, .length = strcspn(*known, ";")}) > 0)
            buffer_format(&chosen, "%s%s", chosen.length ? ", " : "", *known);
    char *text = buffer_text(&chosen);
    if (!strchr(text, ','))
        text[strcspn(text, ";")] = '\0';
    if (*text)
        fields_add(out, name, text);
}

void accept_rebuild(const struct fields *given, struct fields *out)
{
    add_choices(given, "Accept", media_types, out);
    add_choices(given, "Accept-Encoding", encodings, out);
}

void accept_rebuild_coarsely(const struct fields *given, struct fields *out)
{
    AUTO_FREE char *list = join(given, "accept");
    AUTO_BUFFER struct buffer chosen = {0};
    size_t best = 0;
    double most = 0;
    for (size_t i = 0; media_types[i] && media_types[i][0] != '*'; i++) {
        struct choice type = {media_types[i], .length = strcspn(media_types[i], ";")};
        double weight = weight_in(list, &type);
        best = weight > most ? i : best;
        most = weight > most ? weight : most;
    }
    size_t first = best < MANIFEST_TYPES ? 0 : best, end = first ? best + 1 : MANIFEST_TYPES;
    for (size_t i = first; most > 0 && i < end; i++)
        buffer_format(&chosen, "%.*s, ", (int)strcspn(media_types[i], ";"), media_types[i]);
    buffer_add_text(&chosen, most > 0 ? "*/*;q=0.1" : "*/*");
    fields_add(out, "Accept", buffer_text(&chosen));
    AUTO_FREE char *codings = join(given, "accept-encoding");
    bool gzip = weight_in(codings, &(struct choice){"gzip", .length = strlen("gzip")}) > 0;
    fields_add(out, "Accept-Encoding", gzip ? "gzip" : "identity");
}

bool accept_is_kept(const struct fields *given, const struct fields *sent)
{
    AUTO_FREE char *asked = join(given, "accept");
    AUTO_FREE char *kept = join(sent, "accept");
    const char *rest = asked;
    if (text_equal(asked, kept))
        return true;
    struct choice best = {.value = ""}, choice;
    while (next_choice(&rest, &choice))
        if (choice.weight > best.weight)
            best = choice;
    if (best.length == 0 || best.value[best.length - 1] == '*')
        return true;
    double weight = weight_in(kept, &best);
    if (weight <= 0 || best.qualified)
        return false;
    for (rest = kept; next_choice(&rest, &choice);)
        if (choice.weight >= weight && weight_in(asked, &choice) < best.weight)
            return false;
    return true;
}
