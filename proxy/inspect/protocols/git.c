#include "proxy/inspect/protocols/git.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHA1_DIGITS = 40,
    SHA256_DIGITS = 64
};

enum parse git_read_line(struct buffer *in, char **line)
{
    size_t length = 0;
    free(*line);
    *line = NULL;
    if (in->length < GIT_LENGTH_DIGITS)
        return PARSE_NEED_MORE;
    for (size_t i = 0; i < GIT_LENGTH_DIGITS; i++) {
        int digit = text_hex_digit(in->data[i]);
        if (digit < 0)
            return PARSE_MALFORMED;
        length = length << 4 | (size_t)digit;
    }
    if (length && length < GIT_LENGTH_DIGITS)
        return PARSE_MALFORMED;
    if (in->length < length)
        return PARSE_NEED_MORE;
    if (length) {
        *line = xstrndup((const char *)in->data + GIT_LENGTH_DIGITS, length - GIT_LENGTH_DIGITS);
        (*line)[strcspn(*line, "\n")] = '\0';
    }
    buffer_drop(in, length ? length : GIT_LENGTH_DIGITS);
    return PARSE_DONE;
}

void git_write_line(struct buffer *out, const char *verb, const char *id, const char *rest)
{
    buffer_format(out, "%04zx%s%s%s\n",
                  GIT_LENGTH_DIGITS + strlen(verb) + strlen(id) + strlen(rest) + 1, verb, id, rest);
}

size_t git_id_length(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return digits == SHA1_DIGITS || digits == SHA256_DIGITS ? digits : 0;
}

int git_compare_ids(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool git_is_named(const struct inspection *inspection, const char *id)
{
    return id && issued_find(inspection->issued, ISSUED_COMMIT, &inspection->record->target, id);
}

/* The state is the part of a line that has come so far. */
static void learn_commits(struct inspection *inspection, const struct buffer *data)
{
    AUTO_FREE char *line = NULL;
    enum parse result;
    if (!inspection->state)
        inspection->state = xalloc(sizeof(struct buffer));
    buffer_add(inspection->state, data->data, data->length);
    while ((result = git_read_line(inspection->state, &line)) == PARSE_DONE) {
        size_t digits = line ? git_id_length(line) : 0;
        if (digits == 0)
            continue;
        line[digits] = '\0';
        issued_add(inspection->issued, ISSUED_COMMIT, &inspection->record->target, line, "");
    }
    if (result == PARSE_MALFORMED)
        inspection_end_operation(inspection);
}

static void release_line(void *state)
{
    buffer_free(state);
    free(state);
}

static const struct operation *recognise(const struct inspection *inspection,
                                         const struct head *request)
{
    static const struct operation list_refs = {
        PROTOCOL_GIT_FETCH, GIT_AGENT, .read_response = learn_commits, .release = release_line};
    const char *query = strchr(request->path, '?');
    if (!inspection->record->rule->protocols[PROTOCOL_GIT_FETCH])
        return NULL;
    if (text_equal(request->method, "POST") && !query && text_ends(request->path, GIT_FETCH_PATH))
        return &git_fetch;
    bool refs = query && text_equal(query, "?service=git-upload-pack") &&
                text_ends(request->path, GIT_REFS_PATH);
    return refs ? &list_refs : NULL;
}

const struct protocol_hooks git_fetch_hooks = {.recognise = recognise};
