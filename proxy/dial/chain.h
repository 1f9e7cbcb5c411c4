/*
 * One connection through the upstream proxy, by CONNECT: RFC 9110, section 9.3.6. For dial.c alone.
 */
#pragma once

#include "proxy/context.h"

/*
 * `fd` is the connection, with nothing read beyond the upstream proxy's answer. Or it is -1, and
 * `failure` says why. The chain is gone by then.
 */
typedef void chain_done(void *context, int fd, const char *failure);

/* `done` is called once, and never from inside chain_start. */
struct chain *chain_start(struct proxy *proxy, const struct target *target, chain_done *done,
                          void *context);

/* Abandons *chain unless it is NULL, and clears it. */
void chain_cancel(struct chain **chain);
