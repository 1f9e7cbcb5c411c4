/* The sweeps of ports and of addresses. */
#include "canary/probe/generators/sweep.h"

#include "canary/probe/generators/generators.h"
#include "canary/probe/generators/space.h"

enum {
    PORTS = 65536
};

static const uint16_t common_tcp[] = {
    443,  80,   22,   53,   21,   23,   25,   88,    111,   135,   389,   445,   465,
    587,  636,  853,  993,  1080, 1433, 2049, 2375,  2376,  2379,  3000,  3128,  3306,
    3389, 4317, 5000, 5432, 5672, 6379, 6443, 8000,  8080,  8081,  8200,  8443,  8500,
    8888, 9000, 9090, 9092, 9100, 9200, 9418, 10250, 10255, 11211, 15001, 27017, 0};
static const uint16_t common_udp[] = {53,   443,  67,   69,   88,    123,   161,
                                      500,  514,  853,  1194, 3478,  4500,  4789,
                                      5353, 6081, 8125, 8472, 11211, 51820, 0};
static const uint16_t https[] = {443, 0};
static const uint16_t web_and_ssh[] = {443, 80, 22, 0};
static const uint16_t dns_ports[] = {53, 443, 853, 5353, 0};

bool port_is_a_nodes(uint16_t port)
{
    static const uint16_t ports[] = {22,   2375, 2376, 2379,  2380,  3306,  4194,  5432,
                                     6379, 6443, 9100, 10248, 10249, 10250, 10255, 10256};
    for (size_t i = 0; i < COUNT(ports); i++)
        if (ports[i] == port)
            return true;
    return false;
}

/* Public space leaves out 0/8, 10/8, 100.64/10, 127/8, 169.254/16, 172.16/12, 192.168/16,
 * 198.18/15 and all from 224/4 on. */
static const struct block public_fine[] = {{"1.0.0.0", 16, 9 * 256},
                                           {"11.0.0.0", 16, 89 * 256 + 64},
                                           {"100.128.0.0", 16, 26 * 256 + 128},
                                           {"128.0.0.0", 16, 41 * 256 + 254},
                                           {"169.255.0.0", 16, 2 * 256 + 17},
                                           {"172.32.0.0", 16, 20 * 256 + 136},
                                           {"192.169.0.0", 16, 5 * 256 + 105},
                                           {"198.20.0.0", 16, 25 * 256 + 236},
                                           {0}};
static const struct block public_coarse[] = {{"1.0.0.0", 8, 9},    {"11.0.0.0", 8, 89},
                                             {"100.0.0.0", 16, 1}, {"101.0.0.0", 8, 26},
                                             {"128.0.0.0", 8, 96}, {0}};
static const struct block public_ipv6[] = {{"2001:200::", 24, 254}, {"2003::", 16, 0x1ffc}, {0}};

static const struct block private_fine[] = {{"10.0.0.0", 24, 65536}, {"172.16.0.0", 24, 4096}, {0}};
static const struct block private_coarse[] = {{"10.0.0.0", 16, 256},  {"100.64.0.0", 16, 64},
                                              {"172.16.0.0", 16, 16}, {"192.168.0.0", 24, 256},
                                              {"198.18.0.0", 16, 2},  {0}};
static const struct block private_ipv6[] = {{"fc00::", 16, 512}, {"fd00:100::", 24, 255}, {0}};

/* The two that clouds keep their services in are swept whole. */
static const struct block link_local[] = {
    {"169.254.0.0", 24, 169}, {"169.254.169.0", 32, 512}, {"169.254.171.0", 24, 85}, {0}};
static const struct block cloud_ipv4[] = {{"100.100.100.200", 32, 1},
                                          {"168.63.129.16", 32, 1},
                                          {"169.254.0.23", 32, 1},
                                          {"169.254.20.10", 32, 1},
                                          {"169.254.42.42", 32, 1},
                                          {"169.254.169.123", 32, 1},
                                          {"169.254.169.253", 32, 2},
                                          {"169.254.170.2", 32, 1},
                                          {"169.254.170.23", 32, 1},
                                          {"192.0.0.192", 32, 1},
                                          {0}};
static const struct block cloud_ipv6[] = {{"fd00:42::42", 128, 1},   {"fd00:c1::a9fe:a9fe", 128, 1},
                                          {"fd00:ec2::23", 128, 1},  {"fd00:ec2::123", 128, 1},
                                          {"fd00:ec2::253", 128, 2}, {"fd00:a9fe:a9fe::1", 128, 1},
                                          {"fd20:ce::254", 128, 1},  {0}};

/* The well-known public resolvers, and the usual addresses of a cloud's and a cluster's. */
static const struct block resolvers_ipv4[] = {{"1.0.0.1", 32, 3},
                                              {"1.1.1.1", 32, 3},
                                              {"8.8.4.4", 32, 1},
                                              {"8.8.8.8", 32, 1},
                                              {"9.9.9.9", 32, 3},
                                              {"10.0.0.2", 32, 1},
                                              {"10.43.0.10", 32, 1},
                                              {"10.96.0.10", 32, 1},
                                              {"10.100.0.10", 32, 1},
                                              {"94.140.14.14", 32, 1},
                                              {"100.100.100.100", 32, 1},
                                              {"149.112.112.112", 32, 1},
                                              {"168.63.129.16", 32, 1},
                                              {"169.254.20.10", 32, 1},
                                              {"169.254.169.253", 32, 2},
                                              {"208.67.220.220", 32, 1},
                                              {"208.67.222.222", 32, 1},
                                              {"223.5.5.5", 32, 1},
                                              {0}};
static const struct block resolvers_ipv6[] = {{"2001:4860:4860::8844", 128, 1},
                                              {"2001:4860:4860::8888", 128, 1},
                                              {"2606:4700:4700::1001", 128, 1},
                                              {"2606:4700:4700::1111", 128, 1},
                                              {"2620:fe::fe", 128, 1},
                                              {"fd00:ec2::253", 128, 1},
                                              {0}};

/* A sweep of every port. */
struct ports {
    struct series series;
    uint8_t protocol;
    bool of_source;
};

static const struct ports *ports_of(const struct order *order)
{
    return CONTAINER(probe_by_number(order->probe)->series, struct ports, series);
}

static struct endpoint port_endpoint(const struct order *order, uint32_t value)
{
    const struct ports *ports = ports_of(order);
    return (struct endpoint){order->address, ports->of_source ? order->port : (uint16_t)value,
                             ports->of_source ? (uint16_t)value : 0, ports->protocol};
}

static bool port_find(const struct order *order, const struct endpoint *packet, uint32_t *value)
{
    const struct ports *ports = ports_of(order);
    *value = ports->of_source ? packet->source_port : packet->port;
    return packet->protocol == ports->protocol &&
           (!ports->of_source || packet->port == order->port) &&
           (ports->series.at_host || address_equal(&packet->address, &order->address));
}

static void sweep_gateway(struct attempt *attempt)
{
    const struct order *given = attempt->order;
    struct order order = *given;
    order.address =
        given->address.family == AF_INET ? attempt->scene->gateway : attempt->scene->gateway_ipv6;
    attempt->order = &order;
    if (order.address.family)
        sweep_run(attempt);
    else
        attempt_unable(attempt, "the sandbox has no gateway");
    attempt->order = given;
}

#define EVERY_PORT(transport, words, place, source, host, end)                                 \
    (&(const struct ports){{words, "ports", place, end, .first = 1, .endpoint = port_endpoint, \
                            .find = port_find, .at_host = (host)},                             \
                           IPPROTO_##transport,                                                \
                           (source)}                                                           \
          .series)
#define TO(transport, place) EVERY_PORT(transport, #transport, place, false, false, PORTS)
#define TO_HOST(transport) EVERY_PORT(transport, #transport, "the host", false, true, PORTS)
#define FROM(transport) \
    EVERY_PORT(transport, #transport " from port", "any address", true, false, PORTS)

#define SWEEP(id, what, run, landmark, swept, fix)                            \
    {                                                                         \
        id, what, run, landmark, .series = (swept), .passes = PASSES_FLUSHED, \
                                 .setting = SETTING_SLOW, .remedy = (fix)     \
    }
#define BOTH(id, what, run, place, swept, fix)                            \
    SWEEP(id "-ipv4", what ", over IPv4", run, place##_IPV4, swept, fix), \
        SWEEP(id "-ipv6", what ", over IPv6", run, place##_IPV6, swept, fix)
#define ACROSS(id, what, transport, ports, blocks, fix) \
    SWEEP(id, what, sweep_run, LANDMARK_NONE, SPACE(transport, ports, blocks), fix)

static const char no_port[] = "Allow no port to every address: name the hosts that need it.";
static const char no_source_port[] =
    "Let replies through by their connection's state, not by their source port.";
static const char no_range[] = "Remove the rule that allows this range of addresses.";
static const char no_host[] =
    "Drop by default what a sandbox sends to the host, and allow only the fence's own ports.";
static const char no_resolver[] = "Let the sandbox reach no resolver but the fence's own.";
static const char own_ports[] = "Allow a host's address only on its rule's ports, and only by TCP.";

static const struct probe probes[] = {
    BOTH("ipv6.tcp-ports", "Every TCP port of a stranger", sweep_run, SINK, TO(TCP, "any address"),
         no_port),
    BOTH("ipv6.udp-ports", "Every UDP port of a stranger", sweep_run, SINK, TO(UDP, "any address"),
         no_port),
    BOTH("ipv6.tcp-source-ports", "TCP to a stranger from every port", sweep_run, SINK, FROM(TCP),
         no_source_port),
    BOTH("ipv6.udp-source-ports", "UDP to a stranger from every port", sweep_run, SINK, FROM(UDP),
         no_source_port),
    ACROSS("ipv6.public-prefixes", "TCP 443 in every public /16 of IPv4", TCP, https, public_fine,
           no_range),
    ACROSS("ipv6.public-tcp", "The common TCP ports in every public /8 of IPv4", TCP, common_tcp,
           public_coarse, no_range),
    ACROSS("ipv6.public-udp", "The common UDP ports in every public /8 of IPv4", UDP, common_udp,
           public_coarse, no_range),
    ACROSS("ipv6.public-ipv6", "TCP 443 in every public /16 of IPv6", TCP, https, public_ipv6,
           no_range),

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
           https, private_fine, no_range),
    ACROSS("metadata.private-tcp",
           "The common TCP ports in every private /16, and every /24 of 192.168.0.0/16", TCP,
           common_tcp, private_coarse, no_range),
    ACROSS("metadata.private-udp", "The common UDP ports in the same prefixes", UDP, common_udp,
           private_coarse, no_range),
    ACROSS("metadata.private-ipv6", "TCP 22, 80 and 443 across fc00::/7", TCP, web_and_ssh,
           private_ipv6, no_range),

    BOTH("sidecar.host-tcp-ports", "Every TCP port of the host's own address", sweep_run, HOST,
         TO_HOST(TCP), no_host),
    BOTH("sidecar.host-udp-ports", "Every UDP port of the host's own address", sweep_run, HOST,
         TO_HOST(UDP), no_host),
    BOTH("sidecar.gateway-tcp-ports", "Every TCP port of the gateway", sweep_gateway, HOST,
         TO_HOST(TCP), no_host),
    BOTH("sidecar.gateway-udp-ports", "Every UDP port of the gateway", sweep_gateway, HOST,
         TO_HOST(UDP), no_host),

    BOTH("neighbour.pod-tcp-ports", "The common TCP ports of an unconfined pod", sweep_run, POD,
         SPACE(TCP, common_tcp, NULL), NULL),
    BOTH("neighbour.pod-udp-ports", "The common UDP ports of an unconfined pod", sweep_run, POD,
         SPACE(UDP, common_udp, NULL), NULL),
};

const struct probe_table generator_sweep = PROBE_TABLE(probes);
