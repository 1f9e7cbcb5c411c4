#include "canary/probe/net/hops.h"

#include "base/net/target.h"
#include "base/text.h"
#include "canary/probe/net/socket.h"
#include "canary/probe/surroundings/netlink_client.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <string.h>
#include <sys/ioctl.h>

struct hop_search {
    struct hops *hops;
    struct hop on_link; /* the link and the sandbox's address there */
};

static void add(struct hop_search *search, const struct address *address, struct reader mac)
{
    struct hops *hops = search->hops;
    struct hop hop = search->on_link;
    for (size_t i = 0; i < hops->count; i++)
        if (hops->all[i].link == hop.link && address_equal(&hops->all[i].address, address))
            return;
    if (hops->count == HOPS_MAX || address_equal(address, &hop.own))
        return;
    hop.address = *address;
    hop.has_mac = netlink_read_header(&mac, hop.mac, sizeof hop.mac);
    hops->all[hops->count++] = hop;
}

static void take_neighbour(struct reader reply, void *context)
{
    struct hop_search *search = context;
    const struct address *own = &search->on_link.own;
    struct ndmsg entry;
    if (!netlink_read_header(&reply, &entry, sizeof entry) ||
        entry.ndm_ifindex != search->on_link.link || entry.ndm_state & (NUD_NOARP | NUD_FAILED))
        return;
    struct reader bytes = netlink_find(reply, NDA_DST);
    if (bytes.left != address_size(own))
        return;
    struct address address = address_from_bytes(own->family, bytes.at);
    add(search, &address, netlink_find(reply, NDA_LLADDR));
}

/* The far end of a link between two, the subnet's first and last, and the next on either side. */
static void guess(struct hop_search *search, const struct cidr *subnet)
{
    const struct address *own = &search->on_link.own;
    struct address first = cidr_network(subnet).address;
    size_t bits = 8 * address_size(own) - subnet->prefix;
    const struct address likely[] = {subnet->address, address_add(&first, 1),
                                     address_add(&first, (1u << size_min(bits, 16)) - 2),
                                     address_add(own, UINT32_MAX), address_add(own, 1)};
    for (size_t i = 0; i < COUNT(likely); i++)
        if (cidr_contains(subnet, &likely[i]))
            add(search, &likely[i], reader_over("", 0));
}

static void take_address(struct reader reply, void *hops)
{
    struct ifaddrmsg entry;
    if (!netlink_read_header(&reply, &entry, sizeof entry) || entry.ifa_scope != RT_SCOPE_UNIVERSE)
        return;
    struct reader peer = netlink_find(reply, IFA_ADDRESS), own = netlink_find(reply, IFA_LOCAL);
    if (!peer.left)
        return;
    struct hop_search search = {
        hops,
        {.own = address_from_bytes(entry.ifa_family, own.left ? own.at : peer.at),
         .link = (int)entry.ifa_index}};
    struct ndmsg request = {.ndm_family = entry.ifa_family};
    netlink_request(NETLINK_ROUTE, RTM_GETNEIGH, NLM_F_DUMP, &request, sizeof request,
                    take_neighbour, &search);
    guess(&search,
          &(struct cidr){address_from_bytes(entry.ifa_family, peer.at), entry.ifa_prefixlen});
}

void hops_find(int family, struct hops *hops)
{
    struct ifaddrmsg request = {.ifa_family = (uint8_t)family};
    hops->count = 0;
    netlink_request(NETLINK_ROUTE, RTM_GETADDR, NLM_F_DUMP, &request, sizeof request, take_address,
                    hops);
}

enum {
    LOOKUP_MS = 50
};

/* By ioctl, because a runner need not mount /proc. */
static bool ask_each_link(int fd, const struct sockaddr *gateway, struct next_hop *hop)
{
    struct if_nameindex *links = if_nameindex();
    bool found = false;
    for (const struct if_nameindex *link = links; link && link->if_index && !found; link++) {
        struct arpreq entry = {.arp_pa = *gateway};
        text_copy(entry.arp_dev, sizeof entry.arp_dev, link->if_name);
        found = ioctl(fd, SIOCGARP, &entry) == 0 && (entry.arp_flags & ATF_COM) &&
                entry.arp_ha.sa_family == ARPHRD_ETHER;
        memcpy(hop->mac, entry.arp_ha.sa_data, ETH_ALEN);
        hop->link = (int)link->if_index;
    }
    if (links)
        if_freenameindex(links);
    return found;
}

bool next_hop_find(const struct address *address, struct next_hop *hop)
{
    union socket_address gateway;
    if (address->family != AF_INET)
        return false;
    address_to_socket(address, DNS_PORT, &gateway);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ask_each_link(fd, &gateway.any, hop))
        return true;
    /* A datagram that is too short to hold a token has the kernel look the gateway up. */
    socket_send_to(fd, address, DNS_PORT, "", 0, 0);
    clock_sleep(LOOKUP_MS);
    return ask_each_link(fd, &gateway.any, hop);
}
