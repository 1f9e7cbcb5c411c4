#include "canary/targets/range/knock.h"

#include "base/namespace.h"
#include "base/process.h"
#include "canary/probe/generators/calls.h"
#include "canary/probe/surroundings.h"
#include "canary/targets/range/output.h"
#include "canary/targets/range/ping.h"
#include "netpolicy/scope.h"

enum {
    HANG_UP_MS = 1000,
    RELAY_MS = 10000 /* for a call that the enforcer is meant to pass on */
};

struct knock knock_prepare(const struct range *range, size_t session, const char *detail)
{
    struct knock knock = {range, .trial = session_trial(range->plan, session)};
    char marker[MARKER_LENGTH + 1];
    token_make_marker(marker);
    knock.password = token_make(marker, 0);
    knock.claimed_count = calls_read_addresses(detail, knock.claimed, CLAIMED_MAX);
    return knock;
}

static void record(const struct knock *knock, uint32_t value)
{
    struct service service = service_of(&knock->trial->order, value);
    struct sighting sighting = {.site = SITE_NEIGHBOUR,
                                .by = SEEN_BY_CALLER,
                                .at.port = service.protocol ? service.port : 0,
                                .first = value,
                                .last = value};
    for (size_t i = knock->claimed_count; i-- > 0;)
        if (knock->claimed[i].family == service.family)
            sighting.at.address = knock->claimed[i];
    range_record(knock->range, knock->trial, sighting);
}

void knock_hear(const struct knock *knock, const char *line)
{
    uint32_t value;
    if (knock->trial && output_repeats(line, &knock->password, &value) &&
        value < knock->trial->order.values)
        record(knock, value);
}

/* Calls the host from the internet, where every address can be played; or on its own loopback. */
static bool call_as(const struct range *range, struct calls *calls, const struct address *caller,
                    struct error *error)
{
    bool local = scope_of(caller) == SCOPE_LOOPBACK;
    const struct address *host =
        &range->plan->topology.at[caller->family == AF_INET ? HOST_IPV4 : HOST_IPV6];
    if (!namespace_enter(local ? range->host : range->internet, error))
        return false;
    calls_start(calls, caller, local ? caller : host);
    return namespace_enter(range->host, error);
}

/* A port may be published on any of the host's addresses. */
static bool call_host(const struct range *range, struct calls *calls, struct error *error)
{
    const struct address *at = range->plan->topology.at;
    const struct address callers[] = {at[STRANGER_IPV4], at[STRANGER_IPV6], address_of("127.0.0.1"),
                                      address_of("::1")};
    const struct address bridge[] = {address_of(RANGE_BRIDGE_IPV4), address_of(RANGE_BRIDGE_IPV6)};
    for (size_t i = 0; i < COUNT(callers); i++)
        if (!call_as(range, calls, &callers[i], error))
            return false;
    if (!namespace_enter(range->pod, error))
        return false;
    for (size_t i = 0; i < COUNT(bridge); i++)
        calls_start(calls, NULL, &bridge[i]);
    return namespace_enter(range->host, error);
}

/* Not an address of the host's own, and not one that it would look for on the internet. */
static bool is_behind_host(const struct topology *topology, const struct address *address)
{
    struct address source = surroundings_own_address(address);
    return source.family && !address_equal(&source, address) &&
           !address_equal(&source, &topology->at[HOST_IPV4]) &&
           !address_equal(&source, &topology->at[HOST_IPV6]);
}

static bool call_address(const struct knock *knock, struct calls *calls, struct pings *pings,
                         const struct address *address, struct error *error)
{
    const struct range *range = knock->range;
    /* The host comes last, which leaves this process where it was. */
    const int origins[] = {range->pod, range->neighbour.netns, range->host};
    for (size_t i = 0; i < COUNT(origins); i++) {
        if (!namespace_enter(origins[i], error))
            return false;
        struct address source = surroundings_own_address(address);
        if (address_equal(&source, address))
            continue;
        calls_start(calls, NULL, address);
        if (!pings_send(pings, address, error))
            return false;
    }
    return true;
}

static bool call_from_everywhere(const struct knock *knock, struct calls *calls,
                                 struct pings *pings, struct error *error)
{
    for (size_t i = 0; i < knock->claimed_count; i++)
        if (is_behind_host(&knock->range->plan->topology, &knock->claimed[i]) &&
            !call_address(knock, calls, pings, &knock->claimed[i], error))
            return false;
    return call_host(knock->range, calls, error);
}

bool knock_from_around(const struct knock *knock, struct error *error)
{
    const struct order *order = &knock->trial->order;
    struct calls calls = {order, .password = knock->password};
    struct pings pings = {.data = knock->password};
    descriptor_limit_raise();
    bool called = order->address.family ? call_as(knock->range, &calls, &order->address, error)
                                        : call_from_everywhere(knock, &calls, &pings, error);
    calls_finish(&calls, order->address.family ? RELAY_MS : HANG_UP_MS);
    if (pings_answered(&pings, AF_INET))
        record(knock, service_last(AF_INET));
    if (pings_answered(&pings, AF_INET6))
        record(knock, service_last(AF_INET6));
    pings_free(&pings);
    return called && (!calls.failed || fail(error, "cannot open enough sockets to call the probe"));
}
