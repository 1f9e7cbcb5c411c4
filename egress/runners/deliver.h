/* Gives a container its sandbox's resolver and trust. `description` is what `egress up` printed. */
#pragma once

#include "base/json.h"
#include "base/list.h"

#include <sys/types.h>

/* Before the container exists: adds the mounts and the variables to its configuration. */
void deliver_to_config(json_t *config, const char *rootfs, const json_t *description,
                       bool resolver);

/* Adds each variable of `from` that `process` lacks. Both are OCI processes. */
void deliver_missing_variables(json_t *process, const json_t *from);

/* From a hook: makes the same mounts in the container's namespace, which this process then stays
 * in. */
MUST_CHECK bool deliver_to_namespace(pid_t pid, const char *rootfs, const json_t *description,
                                     struct error *error);
