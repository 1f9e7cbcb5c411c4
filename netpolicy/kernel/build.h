/* Making a fence. It is apart from fence.c so that the proxy does not load libnftnl. */
#pragma once

#include "netpolicy/kernel/fence.h"

/*
 * Builds what `plan` describes, in a fork. The other two wait for it, in this order: until the
 * sandbox's two namespaces exist, with no link; and until both tables are loaded and the link is
 * up.
 */
MUST_CHECK bool fence_begin(struct fence *fence, const struct policy *policy, struct error *error);
MUST_CHECK bool fence_await_namespaces(struct fence *fence, struct error *error);
MUST_CHECK bool fence_finish(struct fence *fence, struct error *error);

/* All at once, and for an adopted namespace too. It leaves this process in the sandbox's network,
 * and perhaps in a new user namespace. */
MUST_CHECK bool fence_create_here(struct fence *fence, const struct policy *policy,
                                  struct error *error);
