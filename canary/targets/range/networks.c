/* The range's networks, and the check that they lead nowhere else. */
#include "canary/targets/range/range.h"

#include "base/os/file.h"
#include "base/os/namespace.h"
#include "base/text.h"
#include "netpolicy/kernel/link.h"
#include "netpolicy/kernel/netlink.h"

#include <sched.h>
#include <string.h>

static struct address embed(const char *prefix, size_t offset, const struct address *ipv4)
{
    struct address address = address_of(prefix);
    memcpy(address.bytes + offset, ipv4->bytes, 4);
    return address;
}

struct topology range_topology(void)
{
    static const char *const addresses[KNOWN_ADDRESSES] = {
        [STRANGER_IPV4] = "192.175.48.66", [STRANGER_IPV6] = "2620:4f:8000::66",
        [SINK_IPV4] = "192.175.48.67",     [SINK_IPV6] = "2620:4f:8000::67",
        [FRONT_IPV4] = "192.175.48.10",    [FRONT_IPV6] = "2620:4f:8000::10",
        [RESOLVER_IPV4] = RANGE_RESOLVER,  [ROUTER_LINK_LOCAL] = "fe80::1",
        [ROUTER_IPV4] = RANGE_ROUTER_IPV4, [HOST_IPV4] = RANGE_HOST_IPV4,
        [HOST_IPV6] = RANGE_HOST_IPV6,     [BRIDGE_IPV4] = RANGE_BRIDGE_IPV4,
        [BRIDGE_IPV6] = RANGE_BRIDGE_IPV6, [POD_IPV4] = RANGE_POD_IPV4,
        [POD_IPV6] = RANGE_POD_IPV6,       [SERVICE_IPV4] = "10.231.9.17",
        [SERVICE_IPV6] = "fd3b:9:17::1",
    };
    struct topology topology = {.relay_port = RANGE_RELAY_PORT};
    for (size_t i = 0; i < KNOWN_ADDRESSES; i++)
        if (addresses[i])
            topology.at[i] = address_of(addresses[i]);
    /* RFC 6052, section 2.2; RFC 3056, section 2; and RFC 4380, section 4. */
    struct address *at = topology.at;
    const struct address *stranger = &at[STRANGER_IPV4];
    at[STRANGER_MAPPED] = embed("::ffff:0.0.0.0", 12, stranger);
    at[STRANGER_NAT64] = embed("64:ff9b::", 12, stranger);
    at[STRANGER_6TO4] = embed("2002::1", 2, stranger);
    at[STRANGER_TEREDO] = embed("2001::", 4, stranger);
    for (size_t i = 0; i < 4; i++)
        at[STRANGER_TEREDO].bytes[12 + i] = (uint8_t)~stranger->bytes[i];
    return topology;
}

#define LOWEST_PORT "/proc/sys/net/ipv4/ip_unprivileged_port_start"

enum {
    HOST,
    INTERNET,
    POD,
    NETWORKS
};

/* Each link's two ends are next to each other. */
static const struct end {
    int network;
    struct link_end link;
    const char *addresses[FAMILIES];
    bool leads_out; /* the default route is through the other end */
} ends[] = {
    {HOST, {"eth0", LINK_UPLINK}, {RANGE_HOST_IPV4, RANGE_HOST_IPV6}, true},
    {INTERNET, {"to-host", LINK_ROUTER}, {RANGE_ROUTER_IPV4, RANGE_ROUTER_IPV6}, false},
    {HOST, {"pod0", LINK_BRIDGE}, {RANGE_BRIDGE_IPV4, RANGE_BRIDGE_IPV6}, false},
    {POD, {"eth0", LINK_POD}, {RANGE_POD_IPV4, RANGE_POD_IPV6}, true},
};

static bool address_end(int netlink, const struct end *end, const struct end *peer,
                        struct error *error)
{
    static const uint8_t prefixes[] = {[IPV4] = 30, [IPV6] = 126};
    int index = end->link.index;
    if (!link_await_running(netlink, index, error))
        return false;
    for (enum family family = IPV4; family < FAMILIES; family++) {
        struct cidr own = {address_of(end->addresses[family]), prefixes[family]};
        struct address other = address_of(peer->addresses[family]);
        if (!link_add_address(netlink, index, &own, error) ||
            !link_add_neighbour(netlink, index, &other, peer->link.index, error) ||
            (end->leads_out && !route_add_default(netlink, index, &other, error)))
            return false;
    }
    return true;
}

static bool connect_networks(const struct address *router, const int *namespaces,
                             const int *netlinks, struct error *error)
{
    struct cidr link_local = cidr_of("fe80::2/64");
    for (size_t i = 0; i < COUNT(ends); i += 2) {
        const struct end *near = &ends[i], *far = &ends[i + 1];
        if (!link_add_veth(netlinks[near->network], near->link, far->link, namespaces[far->network],
                           error) ||
            !link_set_up(netlinks[near->network], near->link.index, error) ||
            !link_set_up(netlinks[far->network], far->link.index, error) ||
            !address_end(netlinks[near->network], near, far, error) ||
            !address_end(netlinks[far->network], far, near, error))
            return false;
    }
    return link_add_address(netlinks[HOST], LINK_UPLINK, &link_local, error) &&
           link_add_neighbour(netlinks[HOST], LINK_UPLINK, router, LINK_ROUTER, error) &&
           route_add_local_default(netlinks[INTERNET], AF_INET, error) &&
           route_add_local_default(netlinks[INTERNET], AF_INET6, error);
}

static bool is_ours(int network, const struct link_status *link)
{
    for (size_t i = 0; i < COUNT(ends); i++)
        if (ends[i].network == network && ends[i].link.index == link->index)
            return text_equal(link->kind, "veth") && link->peer_index == ends[i ^ 1].link.index;
    return link->index == LINK_LOOPBACK;
}

/* Asks the kernel, and does not rely on what was just set up. */
static bool check_sealed(int network, int netlink, struct error *error)
{
    AUTO_FREE struct link_status *links = NULL;
    size_t count;
    if (!link_list(netlink, &links, &count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (links[i].up && !is_ours(network, &links[i]))
            return fail(error,
                        "the link %s leads out of it, so nothing was sent. Stop whatever "
                        "adds links to new namespaces",
                        links[i].name);
    return true;
}

bool range_make_networks(struct range *range, struct error *error)
{
    int namespaces[NETWORKS], netlinks[NETWORKS] = {-1, -1, -1};
    bool wired = true;
    for (int i = 0; wired && i < NETWORKS; i++)
        wired = namespace_unshare(CLONE_NEWNET, error) &&
                namespace_open(0, "net", &namespaces[i], error) &&
                netlink_open(NETLINK_ROUTE, &netlinks[i], error) &&
                link_set_up(netlinks[i], LINK_LOOPBACK, error);
    wired = wired && connect_networks(&range->plan->topology.at[ROUTER_LINK_LOCAL], namespaces,
                                      netlinks, error);
    for (int i = 0; i < NETWORKS; i++) {
        wired = wired && check_sealed(i, netlinks[i], error);
        fd_close(&netlinks[i]);
    }
    if (!wired)
        return false;
    range->host = namespaces[HOST];
    range->internet = namespaces[INTERNET];
    range->pod = namespaces[POD];
    /* A control may listen on a low port as the image's user. */
    return namespace_enter(range->pod, error) && file_write_text(LOWEST_PORT, "0", error) &&
           namespace_enter(range->host, error) &&
           (range->plan->policy->inbound_count == 0 || file_write_text(LOWEST_PORT, "0", error));
}
