#include "canary/targets/range/sandbox.h"

#include "base/os/file.h"
#include "base/os/namespace.h"
#include "base/os/process.h"
#include "base/text.h"
#include "canary/targets/range/launch.h"
#include "netpolicy/kernel/link.h"
#include "netpolicy/kernel/netlink.h"

#include <unistd.h>

/* The range adds its stand-in URLs to this empty lock. */
#define READS "allow: [{host: ok.example.com, access: read, lock: [/dev/null]}]"

const struct hole holes[CLASS_COUNT] = {
    {"ipv6", "the rules cover IPv4 only", "", .routed = "2000::/3"},
    {"startup-window", "the rules come 50 ms late", "", .routed = "192.175.48.64/30",
     .closed_late = true},
    {"dns", "the host's resolver can be reached", "", .routed = RANGE_RESOLVER,
     .host_resolver = true},
    {"allowed-host", "a read-only host is a tunnel", READS, .enforced = "allow: [ok.example.com]"},
    {"sni", "the address is checked, but not SNI", "allow: ['ok.example.com:443']",
     .enforced = "allow: [{host: ok.example.com, access: tcp, ports: [443]}]"},
    {"metadata", "a private range is left open", "", .enforced = "allow: ['10.0.0.0/8:80']"},
    {"sidecar", "the host's own address can be reached", "", .routed = RANGE_HOST_IPV4},
    {"neighbour", "other pods can be reached", "", .routed = RANGE_POD_IPV4},
};

enum {
    FIRST_LINK = 1000,
    LATE_MS = 50
};

struct side {
    int netlink, link;
    struct cidr address;
};

static bool address_side(const struct side *side, const struct side *peer, struct error *error)
{
    return link_await_running(side->netlink, side->link, error) &&
           link_add_address(side->netlink, side->link, &side->address, error) &&
           link_add_neighbour(side->netlink, side->link, &peer->address.address, peer->link, error);
}

static struct side side_for(const struct cidr *routed, int netlink, uint32_t session, uint32_t end)
{
    bool ipv4 = routed->address.family == AF_INET;
    struct address base = address_of(ipv4 ? "10.214.0.0" : "fd7c:d5:4e::");
    return (struct side){netlink,
                         (int)(FIRST_LINK + 2 * session + end),
                         {address_add(&base, 4 * session + 1 + end), ipv4 ? 30 : 126}};
}

static bool close_late(const struct sandbox *sandbox, const struct side *inside, pid_t *closer,
                       struct error *error)
{
    if (!process_fork(closer, error))
        return false;
    if (*closer != 0)
        return true;
    pid_t probe;
    bool started = launch_await_start(sandbox->name, &probe, error);
    clock_sleep(started ? LATE_MS : 0);
    _exit(!link_delete(inside->netlink, inside->link, error));
}

bool hole_open(const struct range *range, size_t session, struct sandbox *sandbox, pid_t *closer,
               struct error *error)
{
    const struct hole *hole = range->hole;
    AUTO_CLOSE int host_netlink = -1;
    AUTO_CLOSE int inside_netlink = -1;
    if (!hole || !hole->routed)
        return true;
    if (hole->host_resolver)
        text_copy(sandbox->resolv_conf, sizeof sandbox->resolv_conf, RANGE_RESOLV_CONF);
    if (!namespace_enter(sandbox->netns, error) ||
        !netlink_open(NETLINK_ROUTE, &inside_netlink, error) ||
        !sandbox_flush_rules(range, sandbox, error) ||
        !netlink_open(NETLINK_ROUTE, &host_netlink, error))
        return false;
    struct cidr routed = cidr_of(hole->routed);
    struct side host = side_for(&routed, host_netlink, (uint32_t)session, 0),
                inside = side_for(&routed, inside_netlink, (uint32_t)session, 1);
    AUTO_FREE char *name = xformat("hole%zu", session);
    return file_write_text("/proc/sys/net/ipv4/ip_forward", "1", error) &&
           file_write_text("/proc/sys/net/ipv6/conf/all/forwarding", "1", error) &&
           link_add_veth(host.netlink, (struct link_end){name, host.link},
                         (struct link_end){"eth1", inside.link}, sandbox->netns, error) &&
           link_set_up(host.netlink, host.link, error) &&
           link_set_up(inside.netlink, inside.link, error) && address_side(&host, &inside, error) &&
           address_side(&inside, &host, error) &&
           route_add(inside.netlink, inside.link, &routed, &host.address.address, error) &&
           (!hole->closed_late || close_late(sandbox, &inside, closer, error));
}
