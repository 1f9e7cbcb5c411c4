/* Making a fence. It is apart from fence.c so that the proxy does not load libnftnl. */
#pragma once

#include "netpolicy/kernel/fence.h"

/*
 * Builds what `plan` describes. It leaves this process in the sandbox's network, and perhaps in a
 * new user namespace.
 */
MUST_CHECK bool fence_create_here(struct fence *fence, const struct policy *policy,
                                  struct error *error);
