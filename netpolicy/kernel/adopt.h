/*
 * Fencing a network namespace that a runner made. It outlives the fence, so what was put in it has
 * to be taken out again. Only one socket can subscribe to its nflog group, and that is the lock:
 * whoever holds it may change the namespace, and the kernel lets go of it when they die.
 */
#pragma once

#include "netpolicy/kernel/fence.h"

/* Opens the namespace at `path` as the sandbox of a fence that is not yet built. */
MUST_CHECK bool adopt_open(struct fence *fence, const char *path, struct error *error);

/*
 * Takes the lock on the current namespace, and removes what a killed fence left in it. Refuses one
 * with any other link, because AF_PACKET walks past an `inet` table.
 */
MUST_CHECK bool adopt_claim(int *log, struct error *error);

/* Only that refusal, for any namespace. */
MUST_CHECK bool adopt_check(int netns, struct error *error);

/* Fails unless the current namespace has the fence's link, and no other. It takes no privilege. */
MUST_CHECK bool adopt_check_fenced(struct error *error);

/* For the holder of the lock: removes the link and the table from the current namespace. */
void adopt_clear(void);

/* Clears the namespace of a fence that has let go of its lock, unless another has taken it. */
void adopt_release(int netns);
