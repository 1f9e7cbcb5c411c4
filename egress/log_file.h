/* Where the audit log goes. */
#pragma once

#include "base/error.h"

/* Opens `given` for appending, or the default log if that is NULL. *path is on the heap. */
MUST_CHECK bool log_file_open(const char *given, char **path, int *fd, struct error *error);

/* The default log's folder, on the heap; or NULL if this user has no home. */
char *log_file_folder(void);
