/*
 * The folders of the sandboxes that `up` and `run` made. Each holds:
 *
 *     alive             the phase. The keeper locks its first byte and the proxy its second, so a
 *                       crash never leaves a stale pid to be trusted
 *     control           the keeper's socket
 *     description.json  what the latest command printed
 *     policy            the one in force, with no secret, for `egress allow`
 *     counters          the proxy's, for `egress metrics`
 *     stale             under --follow, why the policy's files are not in force
 *     netns             which namespace of a runner's is fenced
 *     mounts            under `run`, what the workload sees of the host
 *     baseline          under `run`, the hooks and settings that it takes for the user's
 *     view/             under `run`, where the runner's mount namespace has that
 *     files/            the only part that a workload may be shown
 *
 * A command locks the folder itself while it works. Whoever holds that lock and finds no keeper
 * removes what is left.
 */
#pragma once

#include "base/list.h"
#include "egress/sandbox/phase.h"

#include <sys/types.h>

struct state {
    char *folder;
    char *alive;
    int lock; /* keeps other commands off this name */
};

/* The folder that holds every sandbox's folder, on the heap. */
char *state_folder(void);

/* The names of the sandboxes that have a folder, in order. */
void state_list(struct strings *names);

/* Finds a sandbox's folder, for looking at. It makes and locks nothing. */
void state_find(struct state *state, const char *name);

/* Makes the sandbox's folder if need be, and waits for other commands to finish with it. If one
 * never does, the error's code is EBUSY, and state_end may still be called. */
MUST_CHECK bool state_open(struct state *state, const char *name, struct error *error);

/* Lets go of the folder, and leaves it as it is. */
void state_forget(struct state *state);

/* Also removes what is left of the sandbox, unless it is alive or another command has it. */
void state_close(struct state *state);

/* Does that for every sandbox. */
void state_sweep(void);

/* A file in the folder, on the heap. */
char *state_path(const struct state *state, const char *leaf);

enum phase state_phase(const struct state *state);

/* For a command: ends the sandbox's processes, and removes what they had. */
MUST_CHECK bool state_end(const struct state *state, struct error *error);

/*
 * Notes the runner's namespace at `path`, so that it can be cleared even if the keeper is killed.
 */
MUST_CHECK bool state_note_namespace(const struct state *state, const char *path, int netns,
                                     struct error *error);

/*
 * Each marks its caller alive. The keeper writes phases to *fd, and closes it when it has finished.
 */
MUST_CHECK bool state_hold_as_keeper(const char *alive, int *fd, struct error *error);
MUST_CHECK bool state_hold_as_proxy(const char *alive, struct error *error);
void state_write_phase(int fd, enum phase phase);
