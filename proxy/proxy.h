/* The proxy: the only way out of a sandbox. One process, one thread, one sandbox. */
#pragma once

#include "netpolicy/kernel/fence.h"
#include "proxy/audit/audit.h"
#include "proxy/inspect/secrets.h"

struct proxy;

/* Borrows its arguments, which must outlive the proxy. */
MUST_CHECK bool proxy_create(struct proxy **proxy, const struct policy *policy,
                             const struct secrets *secrets, const struct fence *fence,
                             struct audit *audit, struct error *error);

/* Appends the certificate that workloads must trust, as PEM; or nothing if no rule is inspected. */
void proxy_export_authority(const struct proxy *proxy, struct buffer *out);

/* Serves until `stop` turns readable. */
void proxy_serve(struct proxy *proxy, int stop);

/* Goes on for a bounded time, until what an exited workload had already sent is delivered. */
void proxy_drain(struct proxy *proxy, int milliseconds);

void proxy_free(struct proxy *proxy);
