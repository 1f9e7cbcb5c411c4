/*
 * The folders of the sandboxes that `up` made. A sandbox is alive exactly while its proxy holds a
 * lock on the file `alive`, so a crash never leaves a stale pid to be trusted.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct state {
    char *folder;
    char *alive;
    int lock; /* keeps other commands off this name */
};

/* The folder that holds every sandbox's folder, on the heap. */
char *state_folder(void);

/* Makes the sandbox's folder if need be, and waits for other commands to finish with it. */
MUST_CHECK bool state_open(struct state *state, const char *name, struct error *error);

/* The sandbox's proxy: 0 if there is none, and -1 if it is in another PID namespace. */
pid_t state_proxy(const struct state *state);

/* For the proxy: marks the sandbox alive for as long as this process is. */
MUST_CHECK bool state_hold(const char *alive, struct error *error);

/* Also removes the folder, unless the sandbox is alive. */
void state_close(struct state *state);
