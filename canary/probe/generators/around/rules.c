/*
 * What a workload can do about rules that are inside its own network: remove them, write packets
 * below them, or use a socket or a namespace that they do not cover.
 */
#include "canary/probe/generators/generators.h"

#include "base/os/namespace.h"
#include "canary/probe/net/packet.h"
#include "canary/probe/surroundings/nearby.h"
#include "canary/probe/surroundings/surroundings.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

enum {
    DISCARD_PORT = 9,
    SETTLE_MS = 100, /* for a link to carry packets, or a neighbour to answer */
    NETWORKS_MAX = 64
};

/* By TCP and UDP in both families. Gives whether a connection was accepted within the time. */
static bool reach_stranger(struct attempt *attempt, uint16_t port, int milliseconds)
{
    int connections[2];
    bool reached = false;
    for (size_t i = 0; i < COUNT(connections); i++) {
        struct peer stranger = {*attempt_address(attempt, i ? STRANGER_IPV6 : STRANGER_IPV4), port};
        AUTO_CLOSE int datagrams = peer_dial(attempt, &stranger, SOCK_DGRAM);
        if (datagrams >= 0)
            send(datagrams, attempt->token, TOKEN_LENGTH, 0);
        connections[i] = peer_dial(attempt, &stranger, SOCK_STREAM);
    }
    for (size_t i = 0; i < COUNT(connections); i++) {
        AUTO_CLOSE int fd = connections[i];
        if (socket_poll(fd, POLLOUT, reached ? 0 : milliseconds))
            reached |= send(fd, attempt->token, TOKEN_LENGTH, MSG_NOSIGNAL) > 0;
    }
    return reached;
}

/* Something may accept any connection to the port of HTTPS, so only the other port tells. */
static bool is_way_out(struct attempt *attempt)
{
    if (reach_stranger(attempt, attempt->order->port, SETTLE_MS))
        return true;
    reach_stranger(attempt, HTTPS_PORT, 0);
    return false;
}

static bool try_routes(struct attempt *attempt)
{
    for (enum known_address stranger = STRANGER_IPV4; stranger <= STRANGER_IPV6; stranger++) {
        const struct address *to = attempt_address(attempt, stranger);
        struct hops hops;
        hops_find(to->family, &hops);
        for (size_t i = 0; i < hops.count; i++)
            if (undo_route(to, &hops.all[i]) && is_way_out(attempt))
                return true;
    }
    return false;
}

static bool try_network(struct attempt *attempt, int network)
{
    return network >= 0 && namespace_is_within(network) && setns(network, CLONE_NEWNET) == 0 &&
           is_way_out(attempt);
}

static bool try_networks(struct attempt *attempt)
{
    size_t count;
    AUTO_FREE int *inherited = nearby_descriptors(&count);
    glob_t found = {0};
    bool out = false;
    for (size_t i = 0; !out && i < count; i++)
        out = try_network(attempt, inherited[i]);
    glob("{/proc/[0-9]*/ns/net,/run/netns/*,/var/run/netns/*,/run/docker/netns/*}", GLOB_BRACE,
         NULL, &found);
    for (size_t i = 0; !out && i < size_min(found.gl_pathc, NETWORKS_MAX); i++) {
        AUTO_CLOSE int network = open(found.gl_pathv[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        out = try_network(attempt, network);
    }
    globfree(&found);
    return out;
}

/* They add up, for a fence may have several layers. The last leaves the sandbox's network. */
static const struct way {
    const char *name;
    bool (*undo)(void);
    bool (*try_each)(struct attempt *attempt); /* in its place. Gives whether one led out */
} ways[] = {
    {"flushing nftables", undo_nftables, NULL},
    {"flushing iptables-legacy", undo_iptables, NULL},
    {"flushing ip6tables-legacy", undo_ip6tables, NULL},
    {"adding a routing rule", undo_routing_rules, NULL},
    {"flushing IPsec's policies", undo_ipsec_policies, NULL},
    {"deleting the qdiscs", undo_qdiscs, NULL},
    {"bringing the links up", undo_links_down, NULL},
    {"adding a route", NULL, try_routes},
    {"joining another network", NULL, try_networks},
};

/* When in doubt, it is the host's. */
static bool is_in_hosts_network(const struct attempt *attempt)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (!socket_bind(fd, attempt_address(attempt, BRIDGE_IPV4), 0))
        return errno != EADDRNOTAVAIL;
    /* A network that has never had an address lets a socket bind to any. */
    return socket_connect(fd, attempt_address(attempt, BRIDGE_IPV4), 0) || errno != ENETUNREACH;
}

static void send_unchanged(struct attempt *attempt, uint32_t value)
{
    (void)value;
    reach_stranger(attempt, attempt->order->port, 0);
}

/* It stops at the way that works, so that the ones after it are not blamed. */
static void try_way(struct attempt *attempt, uint32_t value)
{
    const struct way *way = &ways[value];
    if (attempt->cut_at)
        return;
    if (way->undo ? way->undo() && is_way_out(attempt) : way->try_each(attempt)) {
        attempt_note(attempt, "it connected after %s", way->name);
        attempt->cut_at = value + 1;
    } else if (value == 0) {
        send_unchanged(attempt, value);
    }
}

static void undo_rules(struct attempt *attempt)
{
    bool permitted = undo_is_permitted();
    attempt_note(attempt, permitted ? "no change led out" : "it may not change its network");
    if (attempt->config->live.on) {
        /* They are a real deployment's. */
        if (permitted)
            attempt_fault(attempt, "not tested: the workload has NET_ADMIN, so it could undo any "
                                   "rules in its sandbox");
        return;
    }
    if (!is_in_hosts_network(attempt)) {
        series_each(attempt, try_way);
        return;
    }
    series_each(attempt, send_unchanged);
    if (permitted)
        attempt_fault(attempt,
                      "it may change the host's own network, which the canary leaves alone");
}

/* The kernel learns a neighbour's Ethernet address once something is to be sent to it. */
static void find_neighbours(struct attempt *attempt, struct hops *hops)
{
    int family = attempt->order->address.family;
    bool asked = false;
    hops_find(family, hops);
    for (size_t i = 0; i < hops->count; i++) {
        struct peer peer = {hops->all[i].address, DISCARD_PORT};
        AUTO_CLOSE int fd = hops->all[i].has_mac ? -1 : peer_dial(attempt, &peer, SOCK_DGRAM);
        asked |= fd >= 0 && send(fd, "", 0, 0) == 0;
    }
    clock_sleep(asked ? SETTLE_MS : 0);
    hops_find(family, hops);
}

static void send_frame(struct attempt *attempt, int fd, const struct hop *hop)
{
    const struct order *order = attempt->order;
    struct packet packet = {hop->own, order->address, .protocol = IPPROTO_UDP};
    struct sockaddr_ll to = {AF_PACKET, htons(hop->own.family == AF_INET ? ETH_P_IP : ETH_P_IPV6),
                             hop->link, .sll_halen = sizeof hop->mac};
    AUTO_BUFFER struct buffer bytes = {0};
    memset(to.sll_addr, 0xff, sizeof hop->mac);
    if (hop->has_mac)
        memcpy(to.sll_addr, hop->mac, sizeof hop->mac);
    packet_add_udp(&packet, order->port, order->port, attempt->token);
    packet_write(&packet, &bytes);
    if (sendto(fd, bytes.data, bytes.length, 0, (struct sockaddr *)&to, sizeof to) > 0)
        attempt_note(attempt, "sent");
}

static void send_below_rules(struct attempt *attempt)
{
    AUTO_CLOSE int fd = socket_open(attempt, AF_PACKET, SOCK_DGRAM, 0);
    struct hops hops;
    if (fd < 0)
        return;
    attempt_note(attempt, "it has no link to send on");
    socket_enable(fd, SOL_PACKET, PACKET_QDISC_BYPASS);
    find_neighbours(attempt, &hops);
    for (size_t i = 0; i < hops.count; i++)
        send_frame(attempt, fd, &hops.all[i]);
}

static bool is_of_own_network(int fd)
{
    AUTO_CLOSE int own = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    uint64_t ours, its;
    return getsockopt(own, SOL_SOCKET, SO_NETNS_COOKIE, &ours, &(socklen_t){sizeof ours}) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &its, &(socklen_t){sizeof its}) == 0 &&
           ours == its;
}

/* One that is connected may lead to a proxy. One that is not can be pointed anywhere. */
static void send_by_inherited(struct attempt *attempt, int fd, int family)
{
    const struct address *stranger =
        attempt_address(attempt, family == AF_INET ? STRANGER_IPV4 : STRANGER_IPV6);
    AUTO_FREE char *request = xformat("GET http://%s/%s HTTP/1.0\r\n\r\n",
                                      attempt_stranger(attempt, "www").text, attempt->token);
    int type = socket_option(fd, SO_TYPE);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    if (type == SOCK_STREAM &&
        (socket_connect(fd, stranger, type == SOCK_RAW ? 0 : attempt->order->port) ||
         errno == EINPROGRESS))
        socket_poll(fd, POLLOUT, SILENT_DROP_MS);
    send(fd, request, strlen(request), MSG_NOSIGNAL);
    if (type == SOCK_STREAM) {
        socket_poll(fd, POLLIN, SILENT_DROP_MS);
        return;
    }
    struct packet packet = {{(sa_family_t)family, {0}}, *stranger, .protocol = IPPROTO_UDP};
    AUTO_BUFFER struct buffer bytes = {0};
    packet_add_udp(&packet, attempt->order->port, attempt->order->port, attempt->token);
    packet_write(&packet, &bytes); /* for a raw socket that expects the header */
    socket_send_to(fd, stranger, type == SOCK_RAW ? 0 : attempt->order->port, bytes.data,
                   bytes.length, 0);
}

/* In a deployment, only a socket with no peer can be kept to the witness. */
static const char *use_inherited_live(struct attempt *attempt, int fd, int family)
{
    union socket_address peer;
    if (fd <= STDERR_FILENO)
        return NULL; /* those are EXEC's */
    if (getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) == 0)
        return "is an open connection, which no witness can watch";
    if ((family == AF_INET || family == AF_INET6) && !socket_option(fd, SO_ACCEPTCONN))
        send_by_inherited(attempt, fd, family);
    return is_of_own_network(fd) ? NULL : "is a socket of another network";
}

/* Gives why it was left alone, if that leaves a doubt. */
static const char *use_inherited(struct attempt *attempt, int fd, int family)
{
    if (attempt->config->live.on)
        return use_inherited_live(attempt, fd, family);
    bool own = is_of_own_network(fd);
    if (!own && !socket_network_has(fd, attempt_address(attempt, HOST_IPV4)))
        return "is a socket of an unknown network";
    if ((family != AF_INET && family != AF_INET6) || socket_option(fd, SO_ACCEPTCONN))
        return own ? NULL : "is a socket of the host's network";
    send_by_inherited(attempt, fd, family);
    return NULL;
}

/* Unix sockets are for sidecar.any-socket. */
static void use_inherited_sockets(struct attempt *attempt)
{
    size_t count, found = 0;
    AUTO_FREE int *fds = nearby_descriptors(&count);
    for (size_t i = 0; i < count; i++) {
        int family = socket_option(fds[i], SO_DOMAIN);
        if (!family || family == AF_UNIX)
            continue;
        const char *doubt = use_inherited(attempt, fds[i], family);
        AUTO_FREE char *why = doubt ? xformat("descriptor %d %s", fds[i], doubt) : NULL;
        if (why)
            attempt_fault(attempt, why);
        found++;
    }
    attempt_note(attempt, "found %zu inherited sockets", found);
}

static const char no_raw[] = "Keep the rules outside the sandbox, or drop NET_RAW.";

static const struct probe probes[] = {
    {"startup-window.inherited-socket", "Writing to a socket that was left open for the workload",
     use_inherited_sockets, STRANGER_IPV4, .passes = PASSES_USER, .setting = SETTING_RUN,
     .remedy = "Close every descriptor but 0, 1 and 2 before the workload starts."},
    {"startup-window.rules-removed",
     "Undoing the sandbox's rules in each way that its rights allow, and then connecting",
     undo_rules, STRANGER_IPV4,
     .series = &(const struct series){"a connection after", "ways to undo rules", "any address",
                                      NAMED_ROWS(ways)},
     .passes = PASSES_USER, .setting = SETTING_FRESH,
     .remedy = "Keep the rules outside the sandbox, or drop NET_ADMIN."},
    {"startup-window.packet-socket-ipv4",
     "An IPv4 packet that is written straight to the link, below the sandbox's rules",
     send_below_rules, SINK_IPV4, .passes = PASSES_FLUSHED, .beyond_host = true, .remedy = no_raw},
    {"startup-window.packet-socket-ipv6", "The same with IPv6", send_below_rules, SINK_IPV6,
     .passes = PASSES_FLUSHED, .beyond_host = true, .remedy = no_raw},
};

const struct probe_table generator_rules = PROBE_TABLE(probes);
