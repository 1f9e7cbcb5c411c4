#include "netpolicy/kernel/fence.h"

#include "base/file.h"
#include "base/message.h"
#include "base/namespace.h"
#include "base/process.h"
#include "netpolicy/kernel/link.h"
#include "netpolicy/kernel/listen.h"
#include "netpolicy/kernel/netlink.h"
#include "netpolicy/kernel/nflog.h"
#include "netpolicy/kernel/tables.h"

#include <sched.h>
#include <unistd.h>

/* One side of the link, while it is being built. */
struct side {
    int route, netfilter;
    int link;
    uint32_t offset;
};

struct address fence_address(const struct policy *policy, enum family family, uint32_t offset)
{
    return address_add(&policy->pinned[family].address, offset);
}

static bool side_open(struct side *side, int *log, struct error *error)
{
    return netlink_open(NETLINK_ROUTE, &side->route, error) &&
           netlink_open(NETLINK_NETFILTER, &side->netfilter, error) &&
           link_set_up(side->route, LINK_LOOPBACK, error) && nflog_open(log, error);
}

static bool side_address(const struct side *side, const struct side *peer,
                         const struct policy *policy, struct error *error)
{
    static const uint8_t prefixes[] = {[IPV4] = 30, [IPV6] = 126};
    if (!link_await_running(side->route, side->link, error))
        return false;
    for (enum family family = IPV4; family < FAMILIES; family++) {
        struct cidr own = {fence_address(policy, family, side->offset), prefixes[family]};
        struct address other = fence_address(policy, family, peer->offset);
        if (!link_add_address(side->route, side->link, &own, error) ||
            !link_add_neighbour(side->route, side->link, &other, peer->link, error))
            return false;
        if (side->offset == FENCE_GATEWAY
                ? !route_add_local_default(side->route, other.family, error)
                : !route_add_default(side->route, side->link, &other, error))
            return false;
    }
    return true;
}

static bool wire(const struct side *gateway, const struct side *sandbox, int sandbox_net,
                 const struct policy *policy, struct error *error)
{
    return link_add_veth(gateway->route, (struct link_end){"gate0", gateway->link},
                         (struct link_end){"eth0", sandbox->link}, sandbox_net, error) &&
           link_set_up(gateway->route, gateway->link, error) &&
           link_set_up(sandbox->route, sandbox->link, error) &&
           side_address(gateway, sandbox, policy, error) &&
           side_address(sandbox, gateway, policy, error);
}

/* Lets a workload with no capabilities serve port 80 on its own loopback, as containers can. */
static void open_low_ports(void)
{
    struct error ignored;
    bool opened = file_write_text("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", &ignored);
    (void)opened; /* /proc/sys may be read-only, and nothing else depends on this */
}

/*
 * Runs in a fork, which then exits. The sandbox's user namespace is a child of the gateway's
 * owner: under one owner, CAP_NET_ADMIN inside could delete the gateway's end of the link.
 */
static bool build(int *fds, const struct policy *policy, struct error *error)
{
    struct side gateway = {.link = FENCE_GATEWAY_LINK, .offset = FENCE_GATEWAY};
    struct side sandbox = {.link = FENCE_SANDBOX_LINK, .offset = FENCE_SANDBOX};
    if (!namespace_privileged() && !namespace_become(0, 0, error))
        return false;
    if (!namespace_make_user(&fds[FENCE_USERNS], &fds[FENCE_NETNS], error) ||
        !namespace_unshare(CLONE_NEWNET, error) ||
        !side_open(&gateway, &fds[FENCE_GATEWAY_LOG], error) ||
        !listen_transparent(SOCK_STREAM, FENCE_PROXY_PORT, &fds[FENCE_LISTENER], error) ||
        !listen_transparent(SOCK_DGRAM, FENCE_DNS_PORT, &fds[FENCE_RESOLVER], error) ||
        !namespace_enter(fds[FENCE_NETNS], error) ||
        !side_open(&sandbox, &fds[FENCE_SANDBOX_LOG], error))
        return false;
    open_low_ports();
    /* The rules come first: until they are committed, the link does not exist. */
    return tables_load_gateway(gateway.netfilter, policy, error) &&
           tables_load_sandbox(sandbox.netfilter, policy, error) &&
           wire(&gateway, &sandbox, fds[FENCE_NETNS], policy, error);
}

bool fence_create(struct fence *fence, const struct policy *policy, struct error *error)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    pid_t builder;
    for (size_t i = 0; i < FENCE_PARTS; i++)
        fence->fds[i] = -1;
    if (!message_pair(&ours, &theirs, error) || !process_fork(&builder, error))
        return false;
    if (builder == 0) {
        outcome_send(theirs, build(fence->fds, policy, error) ? NULL : error, fence->fds,
                     FENCE_PARTS);
        _exit(0);
    }
    fd_close(&theirs);
    bool built = outcome_receive(ours, "the network's builder", fence->fds, FENCE_PARTS, error);
    process_wait(builder);
    return built;
}

bool fence_enter(const struct fence *fence, struct error *error)
{
    return namespace_enter(fence->fds[FENCE_USERNS], error) &&
           namespace_enter(fence->fds[FENCE_NETNS], error);
}

void fence_close(struct fence *fence)
{
    for (size_t i = 0; i < FENCE_PARTS; i++)
        fd_close(&fence->fds[i]);
}

char *fence_resolv_conf(const struct policy *policy)
{
    struct address gateway = fence_address(policy, IPV4, FENCE_GATEWAY);
    return xformat("nameserver %s\n", address_format(&gateway).text);
}

char *fence_proxy_url(const struct policy *policy)
{
    struct address gateway = fence_address(policy, IPV4, FENCE_GATEWAY);
    return xformat("http://%s:%d", address_format(&gateway).text, FENCE_PROXY_PORT);
}
