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

/* What errors call a fork that works on a fence. */
#define FENCE_BUILDER "the network's builder"

enum {
    FENCE_PROXY_PORT = 3128,
    FENCE_GATEWAY_LINK = 101,
    FENCE_SANDBOX_LINK = 100,
    FENCE_BRIDGED_LINK = 102, /* with a tap, in place of that, whose MAC the guest takes */
    FENCE_BRIDGE_LINK = 103,
    FENCE_ADDRESSES_MAX = 8,
    FENCE_PUBLISHED_MAX = 64,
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
    FENCE_GATEWAY_NETNS,
    FENCE_SANDBOX_RULES, /* NETLINK_NETFILTER sockets */
    FENCE_GATEWAY_RULES,
    /* The proxy gets the parts from here on, and no others. */
    FENCE_LISTENER, /* every TCP connection that passes; getsockname gives the address dialled */
    FENCE_RESOLVER, /* every datagram to port 53 */
    FENCE_SANDBOX_LOG,
    FENCE_GATEWAY_LOG,
    FENCE_PARTS,
};

/* A port of the host that leads to one of the sandbox. */
struct publication {
    struct address address;
    uint16_t host_port, port;
};

/* What is settled for a sandbox's whole life. It holds no pointer, so that it can be sent. */
struct fence_plan {
    bool adopted; /* the namespace is a runner's: see adopt.h */
    bool tap;
    struct address addresses[FENCE_ADDRESSES_MAX]; /* that eth0 has beside its pinned ones */
    size_t address_count;
    struct publication published[FENCE_PUBLISHED_MAX];
    size_t published_count;
};

struct fence {
    struct fence_plan plan;
    int fds[FENCE_PARTS];
};

void fence_init(struct fence *fence);

/* Moves this process into a network namespace, by way of its owner if it takes that. */
MUST_CHECK bool fence_join(int netns, struct error *error);

/*
 * Runs `work` in a fork, which may change its namespaces, and gives the descriptors that it made.
 */
MUST_CHECK bool fence_delegate(bool (*work)(const void *context, int *fds, struct error *error),
                               const void *context, int *fds, size_t count, struct error *error);

/* Moves this process into the sandbox, where it has every capability. */
MUST_CHECK bool fence_enter(const struct fence *fence, struct error *error);

void fence_close(struct fence *fence);

struct address fence_address(const struct policy *policy, enum family family, uint32_t offset);

/* The contents of /etc/resolv.conf inside, and the URL of the CONNECT proxy. On the heap. */
char *fence_resolv_conf(const struct policy *policy);
char *fence_proxy_url(const struct policy *policy);
