#include "netpolicy/kernel/fence.h"

#include "base/file.h"
#include "base/message.h"
#include "base/namespace.h"
#include "base/process.h"
#include "netpolicy/kernel/adopt.h"
#include "netpolicy/kernel/listen.h"
#include "netpolicy/kernel/netlink.h"
#include "netpolicy/kernel/nflog.h"
#include "netpolicy/kernel/tables.h"
#include "netpolicy/kernel/wiring.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char builder_name[] = "the network's builder";

void fence_init(struct fence *fence)
{
    *fence = (struct fence){.building = -1};
    for (size_t i = 0; i < FENCE_PARTS; i++)
        fence->fds[i] = -1;
}

struct address fence_address(const struct policy *policy, enum family family, uint32_t offset)
{
    return address_add(&policy->pinned[family].address, offset);
}

/* Lets a workload with no capabilities serve port 80 on its own loopback, as containers can. */
static void open_low_ports(void)
{
    struct error ignored;
    bool opened = file_write_text("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", &ignored);
    (void)opened; /* /proc/sys may be read-only, and nothing else depends on this */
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
           listen_transparent(SOCK_DGRAM, FENCE_DNS_PORT, &fds[FENCE_RESOLVER], error);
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
    if (!adopted)
        open_low_ports();
    /* The rules come first: until they are committed, the link does not exist. */
    if (tables_load_gateway(fence, policy, error) && tables_load_sandbox(fence, policy, error) &&
        wiring_make(gateway, sandbox, fence, policy, error))
        return true;
    if (adopted)
        adopt_clear();
    return false;
}

bool fence_create_here(struct fence *fence, const struct policy *policy, struct error *error)
{
    return (fence->plan.adopted || make_sandbox(fence->fds, error)) && wire(fence, policy, error);
}

static _Noreturn void build(struct fence *fence, const struct policy *policy, int parent)
{
    struct error error;
    bool begun = make_sandbox(fence->fds, &error);
    outcome_send(parent, begun ? NULL : &error, fence->fds, FENCE_GATEWAY_NETNS);
    if (begun)
        outcome_send(parent, wire(fence, policy, &error) ? NULL : &error,
                     fence->fds + FENCE_GATEWAY_NETNS, FENCE_PARTS - FENCE_GATEWAY_NETNS);
    _exit(0);
}

bool fence_begin(struct fence *fence, const struct policy *policy, struct error *error)
{
    AUTO_CLOSE int theirs = -1;
    REQUIRE(!fence->plan.adopted);
    if (!message_pair(&fence->building, &theirs, error) || !process_fork(&fence->builder, error))
        return false;
    if (fence->builder == 0)
        build(fence, policy, theirs);
    fd_close(&theirs);
    return outcome_receive(fence->building, builder_name, fence->fds, FENCE_GATEWAY_NETNS, error);
}

bool fence_finish(struct fence *fence, struct error *error)
{
    return outcome_receive(fence->building, builder_name, fence->fds + FENCE_GATEWAY_NETNS,
                           FENCE_PARTS - FENCE_GATEWAY_NETNS, error);
}

bool fence_join(int netns, struct error *error)
{
    if (setns(netns, CLONE_NEWNET) == 0)
        return true;
    AUTO_CLOSE int owner = ioctl(netns, NS_GET_USERNS);
    if (owner < 0)
        return fail(
            error,
            "cannot enter the sandbox's network from here. Run this where `egress up` was run");
    return namespace_enter(owner, error) && namespace_enter(netns, error);
}

bool fence_delegate(bool (*work)(const void *context, int *fds, struct error *error),
                    const void *context, int *fds, size_t count, struct error *error)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    pid_t builder;
    if (!message_pair(&ours, &theirs, error) || !process_fork(&builder, error))
        return false;
    if (builder == 0) {
        outcome_send(theirs, work(context, fds, error) ? NULL : error, fds, count);
        _exit(0);
    }
    fd_close(&theirs);
    bool done = outcome_receive(ours, builder_name, fds, count, error);
    process_wait(builder);
    return done;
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
    fd_close(&fence->building);
    process_kill(&fence->builder);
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
