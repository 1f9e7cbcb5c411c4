/* go.sum: a module, its version and a hash on each line. */
#include "netpolicy/lock/load.h"

#include "base/text.h"

/* A version has a line for its code and one for its go.mod, so `last` is often the same. */
static bool read_line(struct reading *reading, char *line, struct package *last,
                      struct error *error)
{
    char *rest;
    const char *module = strtok_r(line, " \t", &rest);
    if (!module || module[0] == '#' || text_starts(module, "//"))
        return true;
    char *version = strtok_r(NULL, " \t", &rest);
    const char *hash = strtok_r(NULL, " \t", &rest);
    if (!hash || version[0] != 'v' || !strchr(hash, ':'))
        return fail(error, "this is not a module, a version and a hash. Run go mod tidy");
    version[strcspn(version, "/")] = '\0';
    if (text_equal(module, last->name) && text_equal(version, last->version))
        return true;
    *last = (struct package){"go", module, .version = version};
    return reading_add_package(reading, *last, error);
}

bool lock_read_go_sum(struct reading *reading, struct buffer *text, struct error *error)
{
    struct package last = {"go", "", .version = ""};
    char *rest = buffer_text(text), *line;
    for (size_t number = 1; (line = lock_next_line(&rest)); number++) {
        if (!rest && strstr(line, "h1:") && !strchr(line, '='))
            return fail(error, "%s:%zu: the file ends within a hash. " LOCK_IS_DAMAGED,
                        reading->file, number);
        if (!read_line(reading, line, &last, error))
            return fail_context(error, "%s:%zu", reading->file, number);
    }
    return true;
}
