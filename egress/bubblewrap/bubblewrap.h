/* Runs a host command inside a fence, with bubblewrap confining its files and processes. */
#pragma once

#include "egress/bubblewrap/supervisor.h"
#include "egress/bubblewrap/view.h"
#include "netpolicy/kernel/fence.h"

struct bubblewrap {
    char **command;
    struct view view;
    struct strings environment;
    char *program;
};

/* Once the view is planned: finds bwrap, and refuses standard streams that would be a way around
 * the fence. */
MUST_CHECK bool bubblewrap_check(struct bubblewrap *sandbox, struct error *error);

/* Adds the sandbox's own files to the view. If `inspected`, the gate must call view_fill_trust. */
MUST_CHECK bool bubblewrap_add_files(struct bubblewrap *sandbox, const char *resolv_conf,
                                     bool inspected, struct error *error);

/* Gives the command's wait status. On false, the command never started. */
MUST_CHECK bool bubblewrap_run(struct bubblewrap *sandbox, const struct fence *fence,
                               struct gate gate, int *status, struct error *error);

void bubblewrap_free(struct bubblewrap *sandbox);
