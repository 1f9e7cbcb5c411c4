/* `egress up`, `down` and `ls`, for a runner. A sandbox is named after its container. */
#pragma once

#include "base/json.h"
#include "base/list.h"

/* `host_side` is the network namespace that the proxy is to dial from, or -1 for this one. */
MUST_CHECK bool sandboxes_up(const char *name, const struct strings *flags, int host_side,
                             json_t **description, struct error *error);
MUST_CHECK bool sandboxes_down(const char *name, struct error *error);

/* *description is NULL unless the sandbox is up. */
MUST_CHECK bool sandboxes_find(const char *name, json_t **description, struct error *error);

/* The name of the sandbox that the CNI plugin makes for a container or pod, on the heap. */
char *sandboxes_cni_name(const char *id);
