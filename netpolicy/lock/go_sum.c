/* go.sum: a module, its version and a hash on each line. */
#include "netpolicy/lock/load.h"

#include "base/text.h"

static bool read_line(struct reading *reading, char *line, struct error *error)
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
    return reading_add_package(reading, (struct package){"go", module, .version = version}, error);
}

bool lock_read_go_sum(struct reading *reading, struct buffer *text, struct error *error)
{
    char *rest = buffer_text(text), *line;
    for (size_t number = 1; (line = lock_next_line(&rest)); number++)
        if (!read_line(reading, line, error))
            return fail_context(error, "%s:%zu", reading->file, number);
    return true;
}
