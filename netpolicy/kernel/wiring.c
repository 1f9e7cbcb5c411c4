/* Making a fence. It is apart from fence.c so that the proxy does not load libnftnl. */
#include "netpolicy/kernel/wiring.h"

#include "base/os/file.h"
#include "base/os/namespace.h"
#include "netpolicy/kernel/adopt.h"
#include "netpolicy/kernel/link.h"
#include "netpolicy/kernel/listen.h"
#include "netpolicy/kernel/netlink.h"
#include "netpolicy/kernel/nflog.h"
#include "netpolicy/kernel/tables.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <sched.h>
#include <sys/ioctl.h>

const uint8_t wiring_prefixes[FAMILIES] = {[IPV4] = 30, [IPV6] = 126};

/* /proc/sys may be read-only, and the sandbox works without these settings. */
static void try_setting(const char *path, const char *value)
{
    struct error ignored;
    bool set = file_write_text(path, value, &ignored);
    (void)set;
}

static bool address_gateway(int netlink, const struct fence_plan *plan, const struct policy *policy,
                            struct error *error)
{
    const int link = FENCE_GATEWAY_LINK;
    for (enum family family = IPV4; family < FAMILIES; family++) {
        struct cidr own = {fence_address(policy, family, FENCE_GATEWAY), wiring_prefixes[family]};
        struct address peer = fence_address(policy, family, FENCE_SANDBOX);
        if (!link_add_address(netlink, link, &own, error) ||
            !link_add_neighbour(netlink, link, &peer, FENCE_SANDBOX_LINK, error) ||
            !route_add_local_default(netlink, peer.family, error))
            return false;
    }
    for (size_t i = 0; i < plan->address_count; i++) {
        struct cidr single = cidr_single(&plan->addresses[i]);
        if (!route_add(netlink, link, &single, NULL, error) ||
            !link_add_neighbour(netlink, link, &plan->addresses[i], FENCE_SANDBOX_LINK, error))
            return false;
    }
    return true;
}

static bool address_sandbox(int netlink, const struct fence_plan *plan, const struct policy *policy,
                            struct error *error)
{
    const int link = FENCE_SANDBOX_LINK;
    /* Runners turn IPv6 off in a namespace to which they gave no network. */
    if (plan->adopted)
        try_setting("/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "0");
    /* These go first, since programs take a link's first address for their own. */
    for (size_t i = 0; i < plan->address_count; i++) {
        struct cidr single = cidr_single(&plan->addresses[i]);
        if (!link_add_address(netlink, link, &single, error))
            return false;
    }
    for (enum family family = IPV4; family < FAMILIES; family++) {
        struct cidr own = {fence_address(policy, family, FENCE_SANDBOX), wiring_prefixes[family]};
        struct address peer = fence_address(policy, family, FENCE_GATEWAY);
        if (!link_add_address(netlink, link, &own, error))
            return plan->adopted && family == IPV6 && error->code == EACCES;
        if (!link_add_neighbour(netlink, link, &peer, FENCE_GATEWAY_LINK, error) ||
            !route_add_default(netlink, link, &peer, error))
            return false;
    }
    return true;
}

/* It has no owner, so whoever is in its namespace may open it. It goes when the namespace does. */
static bool make_tap(int *index, struct error *error)
{
    struct ifreq request = {.ifr_name = WIRING_TAP, .ifr_flags = IFF_TAP | IFF_NO_PI};
    AUTO_CLOSE int tun = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tun < 0 || ioctl(tun, TUNSETIFF, &request) < 0 || ioctl(tun, TUNSETPERSIST, 1) < 0) {
        error_set_errno(error, "cannot make a tap with /dev/net/tun");
        return fail_remedy(error, "%s",
                           error->code == EACCES ? "Run as root, or let this user open it"
                                                 : "Load it: sudo modprobe tun");
    }
    *index = (int)if_nametoindex(WIRING_TAP);
    return true;
}

static bool bridge_guest(int netlink, struct error *error)
{
    int tap;
    return make_tap(&tap, error) &&
           link_add_bridge(netlink, (struct link_end){"bridge0", FENCE_BRIDGE_LINK}, error) &&
           link_join_bridge(netlink, tap, FENCE_BRIDGE_LINK, error) &&
           link_join_bridge(netlink, FENCE_BRIDGED_LINK, FENCE_BRIDGE_LINK, error) &&
           link_set_up(netlink, tap, error) && link_set_up(netlink, FENCE_BRIDGE_LINK, error);
}

/* `gateway` and `sandbox` are NETLINK_ROUTE sockets. The caller is in the sandbox's namespace. */
static bool make_links(int gateway, int sandbox, const struct fence *fence,
                       const struct policy *policy, struct error *error)
{
    const struct fence_plan *plan = &fence->plan;
    struct link_end near = {"gate0", FENCE_GATEWAY_LINK};
    struct link_end far = {"eth0", plan->tap ? FENCE_BRIDGED_LINK : FENCE_SANDBOX_LINK};
    if (!link_set_up(gateway, LINK_LOOPBACK, error) ||
        !link_add_veth(gateway, near, far, fence->fds[FENCE_NETNS], error))
        return false;
    if (!link_set_up(gateway, near.index, error) || !link_set_up(sandbox, far.index, error))
        return false;
    if (!link_await_running(gateway, near.index, error) ||
        !link_await_running(sandbox, far.index, error))
        return false;
    if (!address_gateway(gateway, plan, policy, error))
        return false;
    bool joined =
        plan->tap ? bridge_guest(sandbox, error) : address_sandbox(sandbox, plan, policy, error);
    return joined && link_set_up(sandbox, LINK_LOOPBACK, error);
}

/* Leaves this process in the gateway. */
static bool make_gateway(int *fds, int *route, struct error *error)
{
    return namespace_unshare(CLONE_NEWNET, error) &&
           namespace_open(0, "net", &fds[FENCE_GATEWAY_NETNS], error) &&
           netlink_open(NETLINK_ROUTE, route, error) &&
           netlink_open(NETLINK_NETFILTER, &fds[FENCE_GATEWAY_RULES], error) &&
           nflog_open(&fds[FENCE_GATEWAY_LOG], error) &&
           listen_transparent(SOCK_STREAM, FENCE_PROXY_PORT, &fds[FENCE_LISTENER], error) &&
           listen_transparent(SOCK_DGRAM, DNS_PORT, &fds[FENCE_RESOLVER], error);
}

/*
 * The sandbox's user namespace is a child of the gateway's owner: under one owner, CAP_NET_ADMIN
 * inside could delete the gateway's end of the link.
 */
static bool make_sandbox(int *fds, struct error *error)
{
    return (namespace_privileged() || namespace_become(0, 0, error)) &&
           namespace_make_user(&fds[FENCE_USERNS], &fds[FENCE_NETNS], error);
}

static bool wire(struct fence *fence, const struct policy *policy, struct error *error)
{
    bool adopted = fence->plan.adopted;
    int *fds = fence->fds;
    AUTO_CLOSE int gateway = -1;
    AUTO_CLOSE int sandbox = -1;
    if (!make_gateway(fds, &gateway, error) || !namespace_enter(fds[FENCE_NETNS], error) ||
        !netlink_open(NETLINK_ROUTE, &sandbox, error) ||
        !netlink_open(NETLINK_NETFILTER, &fds[FENCE_SANDBOX_RULES], error) ||
        !(adopted ? adopt_claim : nflog_open)(&fds[FENCE_SANDBOX_LOG], error))
        return false;
    /* Lets a workload with no capabilities serve port 80 on its own loopback, as containers can. */
    if (!adopted)
        try_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    /* And ping it. The kernel takes only groups that are mapped, so the widest that fits stays. */
    static const char *const groups[] = {"0 0", "0 65535", "0 2147483647"};
    for (size_t i = 0; !adopted && i < COUNT(groups); i++)
        try_setting("/proc/sys/net/ipv4/ping_group_range", groups[i]);
    /* The rules come first: until they are committed, the link does not exist. */
    if (tables_load_gateway(fence, policy, error) && tables_load_sandbox(fence, policy, error) &&
        make_links(gateway, sandbox, fence, policy, error))
        return true;
    if (adopted)
        adopt_clear();
    return false;
}

bool fence_create_here(struct fence *fence, const struct policy *policy, struct error *error)
{
    return (fence->plan.adopted || make_sandbox(fence->fds, error)) && wire(fence, policy, error);
}
