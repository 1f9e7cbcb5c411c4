/* The proxy: the only way out of a sandbox. One process, one thread, one sandbox. */
#pragma once

#include "netpolicy/kernel/fence.h"
#include "proxy/audit/audit.h"

struct proxy;

/* Borrows all three, which must outlive the proxy. */
MUST_CHECK bool proxy_create(struct proxy **proxy, const struct policy *policy,
                             const struct fence *fence, struct audit *audit, struct error *error);

/* Serves until `stop` turns readable. */
void proxy_serve(struct proxy *proxy, int stop);

/* Goes on for a bounded time, until what an exited workload had already sent is delivered. */
void proxy_drain(struct proxy *proxy, int milliseconds);

void proxy_free(struct proxy *proxy);
