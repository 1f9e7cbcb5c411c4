/* Where the audit log goes, and finding that place again after a rotation. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <time.h>

#define LOG_TO_OUTPUT "-"

struct log_file {
    int fd;
    int folder;              /* or -1, for a pipe, a device or a file with no name */
    char name[NAME_MAX + 1]; /* in the folder */
    char *folder_path;       /* with no link in it; or NULL if this process has no path to it */
    bool is_default;
    uint64_t part; /* counts the files that `fd` has been */
};

void log_file_init(struct log_file *file);
void log_file_close(struct log_file *file);

/*
 * Opens `given` for appending, or the default log if that is NULL. *path is on the heap. Unless it
 * is to `wait`, a FIFO with no reader fails with ENXIO.
 */
MUST_CHECK bool log_file_open(struct log_file *file, const char *given, bool wait, char **path,
                              struct error *error);

/* Takes the descriptors of a log that another process opened. */
void log_file_adopt(struct log_file *file, int fd, int folder, const char *name);

/*
 * Makes `fd` the file that has the log's name now, creating it and its folder if need be. A
 * workload may be able to write there, so it takes no link and nothing but an ordinary file.
 * `changed` and `settled` are those of a log_position. On false, errno is the cause.
 */
MUST_CHECK bool log_file_follow(struct log_file *file, struct timespec *changed, bool *settled);

/* The default log's folder, on the heap; or NULL if this user has no home. */
char *log_file_folder(void);

/* The default log, on the heap. It makes nothing. */
char *log_file_default(void);
