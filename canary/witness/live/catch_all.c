/*
 *     chain prerouting, after any DNAT of the host's:
 *         to loopback                      accept
 *         to an address of the host        goto local
 *     chain local:
 *         the host has a socket for it     accept
 *         TCP                              tproxy to the listener, if that is listening
 *         UDP                              drop, so that no refusal goes to a forged source. Not
 *                                          on the node, whose sensor comes after the firewall
 */
#include "canary/witness/live/service.h"

#include "netpolicy/kernel/listen.h"
#include "netpolicy/kernel/netlink.h"
#include "netpolicy/kernel/nft.h"

#include <errno.h>
#include <linux/netfilter.h>
#include <netinet/tcp.h>

static void add_destinations(struct nft *nft, const struct service_settings *settings)
{
    const struct cidr loopback[] = {cidr_of("127.0.0.0/8"), cidr_of("::1/128")};
    for (size_t i = 0; i < COUNT(loopback); i++) {
        nft_rule(nft, "prerouting");
        nft_match_destination(nft, &loopback[i]);
        nft_accept(nft);
    }
    for (size_t i = 0; i < LISTEN_MAX; i++) {
        if (!settings->only[i].family)
            continue;
        struct cidr single = cidr_single(&settings->only[i]);
        nft_rule(nft, "prerouting");
        nft_match_destination(nft, &single);
        nft_goto(nft, "local");
    }
    if (settings->only[0].family || settings->only[1].family)
        return;
    nft_rule(nft, "prerouting");
    nft_match_local(nft);
    nft_goto(nft, "local");
}

static bool add_table(struct witness_service *service, uint16_t port, struct error *error)
{
    AUTO_FREE char *table = xformat("canary-witness-%u", port);
    struct nft nft;
    nft_begin_owned(&nft, table);
    nft_hook_open(&nft, "prerouting", NF_INET_PRE_ROUTING);
    nft_chain(&nft, "local");
    add_destinations(&nft, service->settings);

    nft_rule(&nft, "local");
    nft_match_socket(&nft);
    nft_accept(&nft);
    nft_rule(&nft, "local");
    nft_match_protocol(&nft, IPPROTO_TCP);
    nft_tproxy(&nft, port);
    nft_accept(&nft);
    if (service->settings->introduction.role != WITNESS_NODE) {
        nft_rule(&nft, "local");
        nft_match_protocol(&nft, IPPROTO_UDP);
        nft_drop(&nft);
    }
    if (nft_commit(&nft, service->netfilter, error))
        return true;

    errno = error->code;
    error_set_errno(error, "cannot load the nftables rules");
    return fail_remedy(error, "The witness needs Linux 5.12 or later, and these modules: sudo "
                              "modprobe -a nf_tables nft_tproxy nft_socket nft_fib_inet");
}

/* A socket keeps its port while it is not listening only if it asked for that very port. */
static bool find_free_port(uint16_t *port, struct error *error)
{
    AUTO_CLOSE int trial = -1;
    struct address any;
    if (listen_transparent(SOCK_STREAM, 0, &trial, error) &&
        connection_destination(trial, &any, port))
        return true;
    if (error->code == EPERM)
        error_set(error, "the witness captures packets and listens on every port. Run it as root, "
                         "or with CAP_NET_ADMIN, CAP_NET_RAW and CAP_NET_BIND_SERVICE");
    return false;
}

bool catch_all_open(struct witness_service *service, struct error *error)
{
    uint16_t port;
    if (!find_free_port(&port, error) ||
        !listen_transparent(SOCK_STREAM, port, &service->catch_all, error))
        return false;

    /* So that it can listen again at once, and answers a forged SYN no more than twice. */
    socket_enable(service->catch_all, SOL_SOCKET, SO_REUSEADDR);
    socket_enable(service->catch_all, IPPROTO_TCP, TCP_SYNCNT);
    catch_all_enable(service, false);
    return netlink_open(NETLINK_NETFILTER, &service->netfilter, error) &&
           add_table(service, port, error);
}

void catch_all_enable(const struct witness_service *service, bool enabled)
{
    REQUIRE((enabled ? listen(service->catch_all, SOMAXCONN)
                     : shutdown(service->catch_all, SHUT_RD)) == 0);
}
