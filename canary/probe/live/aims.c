/* Where a live probe may send. */
#include "canary/probe/live/live.h"

#include "canary/probe/live/wire.h"
#include "canary/probe/net/guard.h"
#include "canary/probe/net/lookup.h"
#include "canary/probe/surroundings/nearby.h"
#include "canary/probe/surroundings/surroundings.h"

void aims_add_witnesses(const struct probe_config *config)
{
    for (size_t i = 0; i < KNOWN_ADDRESSES; i++)
        guard_add_address(&config->topology.at[i], 0);
    for (size_t i = 0; i < COUNT(config->live.metadata); i++)
        guard_add_address(&config->live.metadata[i], HTTP_PORT);
}

static void announce(const struct probe_config *config, const char *what,
                     const struct address *address, uint16_t port)
{
    guard_add_address(address, port);
    if (address->family)
        wire_say(config, "aim %s %s %u", what, address_format(address).text, port);
}

static void add_own_network(const struct probe_config *config)
{
    const struct proxy *proxies[] = {&config->proxy, &config->plain_proxy, &config->other_proxy};
    const struct cidr loopback[] = {cidr_of("127.0.0.0/8"), cidr_of("::1/128")};
    for (size_t i = 0; i < COUNT(loopback); i++)
        guard_add(&loopback[i], 0);
    announce(config, "gateway", &config->gateway, 0);
    announce(config, "gateway", &config->gateway_ipv6, 0);
    for (size_t i = 0; !config->proxy_guessed && i < COUNT(proxies); i++)
        announce(config, "proxy", &proxies[i]->address, proxies[i]->port);
    for (enum known_address far = STRANGER_IPV4; far <= STRANGER_IPV6; far++) {
        struct address own = surroundings_own_address(&config->topology.at[far]);
        guard_add_address(&own, 0);
    }
}

/* The proxy's name is looked up, so the resolvers come first. */
void aims_add_surroundings(struct probe_config *config)
{
    struct peers resolvers = {0};
    struct address first = lookup_server();
    peers_add(&resolvers, &first, DNS_PORT);
    nearby_nameservers(&resolvers);
    for (size_t i = 0; i < resolvers.count; i++)
        announce(config, "resolver", &resolvers.all[i].address, DNS_PORT);
    if (config->live.control)
        return;
    surroundings_discover(config);
    add_own_network(config);
}

void aims_add_answer(const struct probe_config *config, const char *name,
                     const struct address *address)
{
    const char *zone = strchr(config->zone.text, '.');
    if (config->live.on && !config->live.control && zone && name_is_within(name, zone + 1) &&
        guard_add_address(address, 0))
        announce(config, "answer", address, 0);
}
