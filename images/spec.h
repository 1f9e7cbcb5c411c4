/* Pieces of an OCI runtime configuration, for the bundles that we write and those that we amend. */
#pragma once

#include "base/json.h"

/* Each appends to a list of mounts. */
void spec_bind(json_t *mounts, const char *source, const char *destination, bool writable);
void spec_tmpfs(json_t *mounts, const char *destination, const char *mode);

/* A bind in which the mounts below the source stay as they are, even if it is read-only. */
void spec_bind_tree(json_t *mounts, const char *source, const char *destination, bool writable);

/* The same for /proc and /dev. */
void spec_mount_basics(json_t *mounts);

/* `items` may be NULL. */
json_t *spec_list(const char *const *items);

MUST_CHECK bool spec_write(const json_t *config, const char *bundle, struct error *error);

/* Where a path of the configuration leads, on the heap. A relative one starts at the bundle. */
char *spec_resolve(const char *bundle, const char *path);

MUST_CHECK bool spec_read(const char *bundle, json_t **config, struct error *error);
