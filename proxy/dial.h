/*
 * The one way that the proxy opens a connection. It decides, then resolves, then vets every
 * answer, then connects to an address that it vetted, and logs the outcome before handing the
 * connection over. So no caller can look up or reach anything that the policy does not allow.
 */
#pragma once

#include "proxy/context.h"

/* `fd` is the connection, or -1. The dial is gone by the time that this is called. */
typedef void dial_done(void *context, int fd, const struct record *outcome);

/* `done` is called once, and never from inside dial_start. */
struct dial *dial_start(struct proxy *proxy, const struct target *target, const char *via,
                        dial_done *done, void *context);

/* Abandons *dial unless it is NULL, and clears it. */
void dial_cancel(struct dial **dial);
