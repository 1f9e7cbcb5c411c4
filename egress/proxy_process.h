/* The process that a sandbox's proxy runs in. It takes orders on the enforcer's `control`. */
#pragma once

#include "egress/enforcer.h"

/*
 * Starts it with the enforcer's policy prepared, so that it denies everything until ORDER_APPLY.
 * It takes the proxy's parts of the fence, and serves until it is stopped or this process dies.
 * `sockets` is as in proxy_setup. `alive` is the file of a sandbox that `up` makes, or NULL.
 */
MUST_CHECK bool proxy_process_start(struct enforcer *enforcer, int sockets, const char *alive,
                                    struct error *error);

/*
 * Lets the proxy deliver what was already sent. With a `summary`, the workload has ended: the proxy
 * gets longer, and says what it refused.
 */
void proxy_process_stop(struct enforcer *enforcer, struct buffer *summary);

/* Wipes what a fork inherited of the caller's environment, which may hold any tenant's secrets. */
void proxy_process_forget_environment(void);
