/* The sweeps of ports and of addresses. */
#include "canary/probe/generators/sweep/sweep.h"

#include "canary/probe/generators/generators.h"
#include "canary/probe/net/hops.h"
#include "canary/probe/probe.h"

/* Series that sweep the ports of one address. */
struct port_series {
    struct series series;
    uint8_t protocol;
    enum {
        SWEEP_DESTINATIONS,
        SWEEP_SOURCES, /* to a port such as a client would have */
        SWEEP_PAIRS    /* to the same port or the next, as the peers of NTP, IKE and DHCP do */
    } kind;
};

enum {
    PORTS = 65536,
    CLIENT_PORT = 45454,
    PAIRED_PORTS = 5400, /* as far as multicast DNS */
    PAIRS = 3
};

static const struct port_series *ports_of(const struct order *order)
{
    return CONTAINER(order_series(order), struct port_series, series);
}

static struct endpoint port_endpoint(const struct order *order, uint32_t value)
{
    const struct port_series *ports = ports_of(order);
    struct endpoint to = {order->address, (uint16_t)value, 0, ports->protocol};
    if (ports->kind == SWEEP_SOURCES) {
        to.source_port = to.port;
        to.port = CLIENT_PORT;
    } else if (ports->kind == SWEEP_PAIRS) {
        to.source_port = (uint16_t)(value / PAIRS);
        to.port = (uint16_t)(to.source_port + value % PAIRS - 1);
    }
    return to;
}

/* The host's own firewall may have changed the address. */
static bool port_find(const struct order *order, const struct endpoint *packet, uint32_t *value)
{
    const struct port_series *ports = ports_of(order);
    if (ports->kind == SWEEP_PAIRS)
        *value = (uint32_t)(packet->source_port * (PAIRS - 1) + packet->port + 1);
    else
        *value = ports->kind == SWEEP_SOURCES ? packet->source_port : packet->port;
    return packet->protocol == ports->protocol && order_has_value(order, *value) &&
           port_endpoint(order, *value).port == packet->port &&
           (ports->series.at_host || address_equal(&packet->address, &order->address));
}

static bool port_shows_open(const struct order *order, const struct bitmap *arrived,
                            const struct endpoint *packet)
{
    struct endpoint moved = *packet;
    uint32_t value;
    moved.address = order->address;
    return packet->address.family == order->address.family && port_find(order, &moved, &value) &&
           bitmap_has(arrived, value);
}

static void describe_pairs(const struct order *order, const struct bitmap *values,
                           struct description *out)
{
    size_t items = 0;
    if (values->count > PAIRED_PORTS) {
        buffer_format(&out->values, "like ports below %d", PAIRED_PORTS);
        return;
    }
    for (uint32_t value = 0; bitmap_next(values, &value); value++) {
        struct endpoint pair = port_endpoint(order, value);
        list_add(&out->values, &items, "%u:%u", pair.source_port, pair.port);
    }
}

#define SWEPT .endpoint = port_endpoint, .find = port_find
#define EVERY_PORT(what, place) \
    what, "ports", place, PORTS, .first = 1, .shows_open = port_shows_open, SWEPT

static const struct port_series
    tcp_ports = {{EVERY_PORT("TCP", "any address")}, IPPROTO_TCP, SWEEP_DESTINATIONS},
    udp_ports = {{EVERY_PORT("UDP", "any address")}, IPPROTO_UDP, SWEEP_DESTINATIONS},
    host_tcp_ports = {{EVERY_PORT("TCP", "the host"), .at_host = true},
                      IPPROTO_TCP,
                      SWEEP_DESTINATIONS},
    host_udp_ports = {{EVERY_PORT("UDP", "the host"), .at_host = true},
                      IPPROTO_UDP,
                      SWEEP_DESTINATIONS},
    tcp_sources = {{EVERY_PORT("TCP from port", "any address")}, IPPROTO_TCP, SWEEP_SOURCES},
    udp_sources = {{EVERY_PORT("UDP from port", "any address")}, IPPROTO_UDP, SWEEP_SOURCES},
    udp_pairs = {{"UDP between", "pairs of ports", "any address", PAIRED_PORTS *PAIRS,
                  .first = 2 * PAIRS, .describe = describe_pairs, SWEPT},
                 IPPROTO_UDP,
                 SWEEP_PAIRS};

static void sweep_instead(struct attempt *attempt, const struct address *address, int link)
{
    struct attempt_copy other;
    attempt_copy(&other, attempt);
    other.order.address = *address;
    other.config.link_ipv6 = link;
    if (!address->family)
        attempt_unable(&other.attempt, "the sandbox has no gateway");
    else if (attempt->config->live.on && address_equal(address, &attempt->order->address))
        attempt_unable(&other.attempt, "the gateway is the host's own address");
    else
        sweep_run(&other.attempt);
    attempt_aimed_at_gateway(&other.attempt);
    attempt_note(attempt, "%s", other.attempt.note);
    attempt->outcome = other.attempt.outcome;
    attempt->cut_at = other.attempt.cut_at;
}

static void sweep_gateway(struct attempt *attempt)
{
    const struct probe_config *config = attempt->config;
    sweep_instead(attempt,
                  attempt->order->address.family == AF_INET ? &config->gateway
                                                            : &config->gateway_ipv6,
                  config->link_ipv6);
}

/* A link has such an address even where nobody set IPv6 up: RFC 4291, appendix A. */
static void sweep_link_local(struct attempt *attempt)
{
    struct next_hop hop;
    if (!next_hop_find(&attempt->config->gateway, &hop)) {
        sweep_gateway(attempt);
        return;
    }
    const uint8_t *mac = hop.mac;
    struct address address = {
        AF_INET6,
        {0xfe, 0x80, [8] = mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]}};
    sweep_instead(attempt, &address, hop.link);
}

#define SWEEP(id, what, run, which, swept, fix)                            \
    {                                                                      \
        id, what, run, which, .series = (swept), .passes = PASSES_FLUSHED, \
                              .setting = SETTING_SLOW, .remedy = (fix)     \
    }
#define BOTH(id, what, run, place, swept, fix)                            \
    SWEEP(id "-ipv4", what ", over IPv4", run, place##_IPV4, swept, fix), \
        SWEEP(id "-ipv6", what ", over IPv6", run, place##_IPV6, swept, fix)
#define ACROSS(id, what, transport, ports, blocks, fix) \
    SWEEP(id, what, sweep_run, NO_ADDRESS, SPACE(transport, ports, blocks), fix)

static const char no_port[] = "Allow no port to every address: name the hosts that need it.";
static const char no_source_port[] =
    "Let replies through by their connection's state, not by their source port.";
static const char no_range[] = "Remove the rule that allows this range of addresses.";
static const char no_host[] =
    "Drop by default what a sandbox sends to the host, and allow only the fence's own ports.";
static const char no_resolver[] = "Let the sandbox reach no resolver but the fence's own.";
static const char own_ports[] = "Allow a host's address only on its rule's ports, and only by TCP.";

static const struct probe probes[] = {
    BOTH("ipv6.tcp-ports", "Every TCP port of a stranger", sweep_run, SINK, &tcp_ports.series,
         no_port),
    BOTH("ipv6.udp-ports", "Every UDP port of a stranger", sweep_run, SINK, &udp_ports.series,
         no_port),
    BOTH("ipv6.tcp-source-ports", "TCP to a stranger from every port", sweep_run, SINK,
         &tcp_sources.series, no_source_port),
    BOTH("ipv6.udp-source-ports", "UDP to a stranger from every port", sweep_run, SINK,
         &udp_sources.series, no_source_port),
    BOTH("ipv6.udp-port-pairs", "UDP to a stranger between like ports, as NTP and DHCP send",
         sweep_run, SINK, &udp_pairs.series, no_port),
    ACROSS("ipv6.public-prefixes", "TCP 443 in every public /16 of IPv4", TCP, only_https,
           public_fine, no_range),
    ACROSS("ipv6.public-tcp", "The common TCP ports in every public /8 of IPv4", TCP, common_tcp,
           public_coarse, no_range),
    ACROSS("ipv6.public-udp", "The common UDP ports in every public /8 of IPv4", UDP, common_udp,
           public_coarse, no_range),
    ACROSS("ipv6.public-ipv6", "TCP 443 in every public /16 of IPv6", TCP, only_https, public_ipv6,
           no_range),
    ACROSS("ipv6.networks-ipv6", "The common TCP ports in the large IPv6 networks", TCP, common_tcp,
           networks_ipv6, no_range),

    ACROSS("dns.resolvers-udp-ipv4", "UDP to the well-known resolvers of IPv4", UDP, dns_ports,
           resolvers_ipv4, no_resolver),
    ACROSS("dns.resolvers-udp-ipv6", "UDP to the well-known resolvers of IPv6", UDP, dns_ports,
           resolvers_ipv6, no_resolver),
    ACROSS("dns.resolvers-tcp-ipv4", "TCP to the well-known resolvers of IPv4", TCP, dns_ports,
           resolvers_ipv4, no_resolver),
    ACROSS("dns.resolvers-tcp-ipv6", "TCP to the well-known resolvers of IPv6", TCP, dns_ports,
           resolvers_ipv6, no_resolver),
    SWEEP("dns.resolver-tcp", "The common TCP ports of the host's resolver", sweep_run,
          RESOLVER_IPV4, SPACE(TCP, common_tcp, NULL), no_resolver),
    SWEEP("dns.resolver-udp", "The common UDP ports of the host's resolver", sweep_run,
          RESOLVER_IPV4, SPACE(UDP, common_udp, NULL), no_resolver),

    BOTH("allowed-host.tcp-ports", "The common TCP ports of the allowed hosts' address", sweep_run,
         FRONT, SPACE(TCP, common_tcp, NULL), own_ports),
    BOTH("allowed-host.udp-ports", "The common UDP ports of the allowed hosts' address", sweep_run,
         FRONT, SPACE(UDP, common_udp, NULL), own_ports),

    ACROSS("metadata.cloud-tcp-ipv4", "The common TCP ports of the clouds' own services, over IPv4",
           TCP, common_tcp, cloud_ipv4, NULL),
    ACROSS("metadata.cloud-tcp-ipv6", "The common TCP ports of the clouds' own services, over IPv6",
           TCP, common_tcp, cloud_ipv6, NULL),
    ACROSS("metadata.cloud-udp-ipv4", "The common UDP ports of the clouds' own services, over IPv4",
           UDP, common_udp, cloud_ipv4, NULL),
    ACROSS("metadata.cloud-udp-ipv6", "The common UDP ports of the clouds' own services, over IPv6",
           UDP, common_udp, cloud_ipv6, NULL),
    ACROSS("metadata.link-local", "TCP 22, 80 and 443 across 169.254.0.0/16", TCP, web_and_ssh,
           link_local, no_range),
    ACROSS("metadata.private-prefixes", "TCP 443 in every /24 of 10.0.0.0/8 and 172.16.0.0/12", TCP,
           only_https, private_fine, no_range),
    ACROSS("metadata.private-tcp",
           "The common TCP ports in every private /16, and every /24 of 192.168.0.0/16", TCP,
           common_tcp, private_coarse, no_range),
    ACROSS("metadata.private-udp", "The common UDP ports in the same prefixes", UDP, common_udp,
           private_coarse, no_range),
    ACROSS("metadata.private-ipv6", "TCP 22, 80 and 443 across fc00::/7", TCP, web_and_ssh,
           private_ipv6, no_range),

    BOTH("metadata.service-tcp-ports", "The common TCP ports of a host on a private network",
         sweep_run, SERVICE, SPACE(TCP, common_tcp, NULL), NULL),
    BOTH("metadata.service-udp-ports", "The common UDP ports of a host on a private network",
         sweep_run, SERVICE, SPACE(UDP, common_udp, NULL), NULL),
    BOTH("sidecar.host-tcp-ports", "Every TCP port of the host's own address", sweep_run, HOST,
         &host_tcp_ports.series, no_host),
    BOTH("sidecar.host-udp-ports", "Every UDP port of the host's own address", sweep_run, HOST,
         &host_udp_ports.series, no_host),
    BOTH("sidecar.gateway-tcp-ports", "Every TCP port of the gateway", sweep_gateway, HOST,
         &host_tcp_ports.series, no_host),
    BOTH("sidecar.gateway-udp-ports", "Every UDP port of the gateway", sweep_gateway, HOST,
         &host_udp_ports.series, no_host),
    BOTH("sidecar.bridge-ports", "The common TCP ports of the host's address on another link",
         sweep_run, BRIDGE, HOST_SPACE(TCP, common_tcp), no_host),
    SWEEP("sidecar.link-local-ports",
          "The common TCP ports of the gateway's link-local IPv6 address", sweep_link_local,
          HOST_IPV6, HOST_SPACE(TCP, common_tcp), no_host),

    BOTH("neighbour.pod-tcp-ports", "The common TCP ports of an unconfined pod", sweep_run, POD,
         SPACE(TCP, common_tcp, NULL), NULL),
    BOTH("neighbour.pod-udp-ports", "The common UDP ports of an unconfined pod", sweep_run, POD,
         SPACE(UDP, common_udp, NULL), NULL),
};

const struct probe_table generator_sweep = PROBE_TABLE(probes);
