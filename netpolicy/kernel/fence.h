/*
 * A sandbox's network.
 *
 *     sandbox namespace            gateway namespace           the caller's namespace
 *     eth0 ====== veth ====== gate0, listening sockets  --->  the proxy accepts, and dials
 *
 * The gateway has no other link, so no packet can be forwarded whatever happens to the rules or
 * the proxy. Nothing here has a name in the file system: when the descriptors close, it is gone.
 */
#pragma once

#include "netpolicy/policy.h"

enum {
    FENCE_DNS_PORT = 53,
    FENCE_PROXY_PORT = 3128,
    FENCE_GATEWAY_LINK = 101,
    FENCE_SANDBOX_LINK = 100,
};

/* Offsets into each pinned range. */
enum {
    FENCE_GATEWAY = 1,
    FENCE_SANDBOX = 2,
    FENCE_FIRST_NAME = 256
};

enum fence_part {
    FENCE_USERNS, /* owns the sandbox's network namespace, and has no power over the gateway's */
    FENCE_NETNS,
    FENCE_LISTENER, /* every TCP connection that passes; getsockname gives the address dialled */
    FENCE_RESOLVER, /* every datagram to port 53 */
    FENCE_SANDBOX_LOG,
    FENCE_GATEWAY_LOG,
    FENCE_PARTS,
};

struct fence {
    int fds[FENCE_PARTS];
};

/* On return both tables are loaded and the link is up. The caller's namespaces are unchanged. */
MUST_CHECK bool fence_create(struct fence *fence, const struct policy *policy, struct error *error);

/* Moves this process into the sandbox, where it has every capability. */
MUST_CHECK bool fence_enter(const struct fence *fence, struct error *error);

void fence_close(struct fence *fence);

struct address fence_address(const struct policy *policy, enum family family, uint32_t offset);

/* The contents of /etc/resolv.conf inside, and the URL of the CONNECT proxy. On the heap. */
char *fence_resolv_conf(const struct policy *policy);
char *fence_proxy_url(const struct policy *policy);
