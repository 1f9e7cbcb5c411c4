#include "canary/evidence/runner_match.h"

#include "base/text.h"

/* How many of the last components of two paths are the same. */
static size_t likeness(const json_t *a, const json_t *b)
{
    AUTO_FREE char *left = xformat("/%s", json_get_text(a, "path"));
    AUTO_FREE char *right = xformat("/%s", json_get_text(b, "path"));
    size_t count = 0;
    for (char *x, *y; (x = strrchr(left, '/')) && (y = strrchr(right, '/')) && text_equal(x, y);) {
        *x = *y = '\0';
        count++;
    }
    return count;
}

/* The index of the file in `left` that `file` is, or else SIZE_MAX. */
static size_t find_pair(const json_t *tested, const json_t *left, const json_t *file)
{
    const json_t *other;
    size_t index, best = 0;
    json_array_foreach (tested, index, other)
        if (likeness(file, other) > best)
            best = likeness(file, other);
    json_array_foreach (left, index, other)
        if (likeness(file, other) == best &&
            json_has_text(other, "digest", json_get_text(file, "digest")))
            return index;
    return SIZE_MAX;
}

bool runner_files_match(const json_t *tested, const json_t *given, struct buffer *say)
{
    AUTO_JSON json_t *left = json_deep_copy(tested);
    const json_t *file;
    size_t index;
    json_array_foreach (given, index, file) {
        size_t pair = find_pair(tested, left, file);
        if (pair == SIZE_MAX) {
            buffer_format(say, "%s is not as it was tested, or was not named to canary run",
                          json_get_text(file, "path"));
            return false;
        }
        json_array_remove(left, pair);
    }
    if (json_array_size(left))
        buffer_format(say, "the report also binds %s. Give every file with --runner-file",
                      json_get_text(json_array_get(left, 0), "path"));
    return !json_array_size(left);
}
