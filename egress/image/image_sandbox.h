/* Runs a command in a container image inside a fence, with an OCI runtime. */
#pragma once

#include "egress/bubblewrap/view.h"
#include "images/cache.h"
#include "images/image.h"
#include "images/runtime.h"
#include "netpolicy/kernel/fence.h"

struct image_sandbox {
    const char *reference, *runtime_name;
    struct image image;
    struct runtime runtime;
    struct cache cache; /* its scratch folder is the bundle, and takes what the workload writes */
};

/* Once the view is planned: fetches the image, and starts `environment` with the image's own. */
MUST_CHECK bool image_sandbox_load(struct image_sandbox *sandbox, struct view *view,
                                   struct strings *environment, struct error *error);

struct image_launch {
    char **command;
    const struct view *view;
    const struct strings *environment;
    const struct fence *fence;
    const char *resolv_conf;
    const struct trust *trust; /* or NULL */
};

/* Gives the command's wait status. On false, the command never started. */
MUST_CHECK bool image_sandbox_run(const struct image_sandbox *sandbox,
                                  const struct image_launch *launch, int *status,
                                  struct error *error);

void image_sandbox_free(struct image_sandbox *sandbox);
