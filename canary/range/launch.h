/* Starts the probe program in the image, with an OCI runtime; or under `egress run`. */
#pragma once

#include "canary/range/range.h"

struct launch {
    const char *name;
    enum place place;
    const struct sandbox *sandbox; /* NULL on the host and in the pod, and to use `egress run` */
    bool root;
    bool pause;
    bool first; /* it runs alone, and makes the mount points that later ones would race to make */
    struct buffer orders;

    /* Set by launch_start. */
    pid_t runtime;
    int input, output, errors;
};

MUST_CHECK bool launch_start(const struct range *range, struct launch *launch, struct error *error);

/* The probe's process, as the range numbers it. */
MUST_CHECK bool launch_find_probe(const struct launch *launch, pid_t *pid, struct error *error);

/* Waits for the runtime to end. If it failed, the error quotes what it said. */
MUST_CHECK bool launch_finish(struct launch *launch, struct error *error);
