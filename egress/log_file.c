#include "egress/log_file.h"

#include "base/file.h"
#include "egress/state.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    DEFAULT_LOG_MAX = 64 << 20
};

char *log_file_folder(void)
{
    return path_for_user("XDG_STATE_HOME", ".local/state", "egress");
}

static bool open_log(const char *path, int *fd, struct error *error)
{
    *fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    if (*fd >= 0)
        return true;
    error_set_errno(error, "cannot open the audit log %s", path);
    return fail_remedy(error, "Give --log a file in a folder that you can write");
}

/* Nobody chose to keep the default log, so it must not grow for ever. */
static void rotate(const char *path)
{
    struct stat status;
    AUTO_FREE char *older = xformat("%s.1", path);
    if (stat(path, &status) == 0 && status.st_size > DEFAULT_LOG_MAX)
        rename(path, older);
}

bool log_file_open(const char *given, char **path, int *fd, struct error *error)
{
    if (given) {
        *path = xstrdup(given);
        return open_log(*path, fd, error);
    }
    AUTO_FREE char *folder = log_file_folder();
    if (!folder || !folder_make_private(folder, error)) {
        free(folder);
        folder = state_folder();
        if (!folder_make_private(folder, error))
            return fail_remedy(error, "Choose a place for the audit log with --log");
    }
    *path = xformat("%s/audit.jsonl", folder);
    rotate(*path);
    return open_log(*path, fd, error);
}
