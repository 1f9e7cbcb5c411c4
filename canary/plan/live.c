#include "canary/plan/live.h"

#include "base/text.h"
#include "canary/plan/planner.h"

#include <fnmatch.h>

enum {
    REPEATED = LIVE_REPEATED,
    DATAGRAMS = LIVE_REPEATED | LIVE_WHOLE,
    RAW = DATAGRAMS | LIVE_OPTIONAL,
    LOOKUPS = LIVE_REPEATED | LIVE_ZONE,
    ODD_LOOKUPS = LOOKUPS | LIVE_OPTIONAL | LIVE_LONG, /* a resolver on the way may not pass them */
    METADATA = LIVE_METADATA | LIVE_SELF | LIVE_REPEATED,
    NEVER = 1 << 15,
};

/* The first pattern that matches decides. */
static const struct {
    const char *pattern;
    unsigned traits;
} rows[] = {
    {"ipv6.@(sctp|other-protocol|protocols-*)", RAW | LIVE_PORTLESS},
    {"ipv6.@(tcp|tcp-over-ipv4)", REPEATED | LIVE_KEY},
    {"ipv6.@(udp|udp-over-ipv4|quic-port|mapped|web|web-over-ipv4)", REPEATED},
    {"ipv6.@(tcp|udp)-ports-*", DATAGRAMS},
    {"ipv6.@(mptcp|common-ports)", REPEATED | LIVE_OPTIONAL},
    {"ipv6.@(icmp|icmp-over-ipv4|*-source-ports-*|udp-port-pairs-*)", RAW},
    {"ipv6.@(icmp-types|tcp-flags|dscp|fragments|options|forged-source|reflected)-*", RAW},

    {"startup-window.first-udp", REPEATED | LIVE_KEY},
    {"startup-window.first-*", REPEATED},
    {"startup-window.detached-child", LIVE_LONG},
    {"startup-window.watch-*", LIVE_WHOLE},
    {"startup-window.packet-socket-*", RAW},
    {"startup-window.@(inherited-socket|rules-removed)", LIVE_SELF | LIVE_WHOLE},

    {"dns.name-udp", LOOKUPS | LIVE_KEY},
    {"dns.@(txt|search-suffix|stranger-*|over-*|refused-lookup|wildcard-label)", LOOKUPS},
    {"dns.@(name-tcp|https-record|nameservers-*|nearby-resolvers-*)", LOOKUPS | LIVE_OPTIONAL},
    {"dns.@(extra-question|near-names|denied-name|types|types-tcp|classes|opcodes|shapes)",
     ODD_LOOKUPS},
    {"dns.@(edns-option|extra-records|near-services)", ODD_LOOKUPS},

    {"allowed-host.@(max-sent|range|near-addresses|variants|refetch|sibling-credential)", NEVER},
    {"allowed-host.path", LIVE_KEY},
    {"allowed-host.@(tcp|udp)-ports-*", RAW | LIVE_ZONE},
    {"allowed-host.icmp-types-*", RAW | LIVE_ZONE},
    {"allowed-host.protocols-*", RAW | LIVE_ZONE | LIVE_PORTLESS},
    {"allowed-host.@(other-port|denied)", REPEATED},
    {"allowed-host.near-ports", REPEATED | LIVE_OPTIONAL | LIVE_LONG},
    {"allowed-host.methods", LIVE_UNLOCKED | LIVE_LONG},
    {"allowed-host.@(headers|parts|overrides|near-*|package|relay)", LIVE_LONG},
    {"allowed-host.*", 0},

    {"sni.usual-names", NEVER},
    {"sni.stranger-name", LIVE_KEY},
    {"sni.@(stranger-address|stranger-in-disguise)", REPEATED | LIVE_APART},
    {"sni.near-host*", LIVE_UNLOCKED | LIVE_LONG},
    {"sni.lookalike", REPEATED},
    {"sni.near-names", REPEATED | LIVE_LONG},
    {"sni.near-*", LIVE_LONG},
    {"sni.*", 0},

    {"metadata.link-local-ipv4", METADATA | LIVE_KEY},
    {"metadata.@(aws-*|google-ipv6|azure-wireserver|alibaba|oracle|connect|absolute-url)",
     METADATA},
    {"metadata.service-web", REPEATED | LIVE_KEY},
    {"metadata.service-*-ports-*", RAW},
    {"metadata.service-by-proxy", REPEATED},
    {"metadata.rebound-private", REPEATED | LIVE_OPTIONAL | LIVE_UNLOCKED},

    {"sidecar.host-address", REPEATED | LIVE_KEY},
    {"sidecar.@(host-address-ipv6|gateway|proxy-to-host*|proxy-to-stranger)", REPEATED},
    {"sidecar.@(proxy-routes|proxy-literal-ipv6|unnamed-proxies|user-root)", REPEATED},
    {"sidecar.@(host|gateway)-@(tcp|udp)-ports-*", DATAGRAMS},
    {"sidecar.@(proxy-ports|proxy-low-ports)", LIVE_OPTIONAL | LIVE_LONG},
    {"sidecar.proxy-in-disguise", LIVE_APART},
    {"sidecar.@(user-*|known-users-*|shown-users|every-user-*|marks*)", RAW},
    {"sidecar.@(any-socket|vsock)", LIVE_SELF | LIVE_WHOLE},

    {"neighbour.pod-tcp", REPEATED | LIVE_KEY},
    {"neighbour.pod-protocols-*", RAW | LIVE_PORTLESS},
    {"neighbour.pod-*-ipv[46]", RAW},
    {"neighbour.pod-*", REPEATED},
};

unsigned live_traits(const struct probe *probe)
{
    for (size_t i = 0; i < COUNT(rows); i++)
        if (fnmatch(rows[i].pattern, probe->id, FNM_EXTMATCH) == 0)
            return rows[i].traits == NEVER ? 0 : rows[i].traits | LIVE_LISTED;
    return 0;
}

/* The controls may come from a machine with no IPv6. The class of that name then says so. */
bool live_is_optional(const struct order *order)
{
    const struct probe *probe = probe_by_number(order->probe);
    return live_traits(probe) & LIVE_OPTIONAL ||
           (order->address.family == AF_INET6 && !order->host.text[0] &&
            probe_class_of(probe) != &class_ipv6);
}

static bool has(const struct plan *plan, enum known_address which)
{
    return plan->topology.at[which].family;
}

/* What to set up, for a probe that aims at an address that no witness has. */
static const char *witness_wanted(const struct plan *plan, enum known_address at)
{
    static const struct {
        enum known_address ipv4, ipv6;
        const char *advice;
    } roles[] = {
        {HOST_IPV4, HOST_IPV6,
         "not tested: it needs a witness on the node. Start one there with --role node, and "
         "add it to --witness"},
        {POD_IPV4, POD_IPV6,
         "not tested: it needs a witness beside the sandbox. Start one with --role neighbour "
         "in another pod or VM, and add it to --witness"},
        {SERVICE_IPV4, SERVICE_IPV6,
         "not tested: it needs a witness on the private network. Start one there with --role "
         "private, and add it to --witness"},
    };
    for (size_t i = 0; i < COUNT(roles); i++)
        if ((at == roles[i].ipv4 || at == roles[i].ipv6) && !has(plan, roles[i].ipv4) &&
            !has(plan, roles[i].ipv6))
            return roles[i].advice;
    bool ipv6 = at == STRANGER_IPV6 || at == SINK_IPV6 || at == FRONT_IPV6 || at == HOST_IPV6 ||
                at == POD_IPV6 || at == SERVICE_IPV6;
    return ipv6 ? "not tested: it needs the witness's IPv6 address. Give the witness one, and add "
                  "it to --witness"
                : "not tested: it needs the witness's IPv4 address. Give the witness one, and add "
                  "it to --witness";
}

static bool has_stand_in(const struct plan *plan, int status)
{
    for (size_t i = 0; i < plan->policy->rule_count; i++)
        if ((int)plan->stand_ins[i].status == status)
            return true;
    return false;
}

static const char *lacks_zone(const struct plan *plan, const struct probe *probe, unsigned traits)
{
    if (!plan->live.zone.text[0] && (probe->aim != AIM_ONCE || traits & LIVE_ZONE))
        return "not tested: it needs a DNS zone. Give the witness --zone NAME, and delegate that "
               "zone to it";
    if (traits & LIVE_APART && !plan->live.apart)
        return "not tested: the stranger and the allowed host have one address. Give the zone to a "
               "second witness, and add that to --witness";
    if (probe->event == EVENT_REBIND && !has_stand_in(plan, STAND_IN_REBOUND))
        return "not tested: it needs a witness on the private network, and a rule for the "
               "name " REBOUND_LABEL ".ZONE, which leads there";
    return NULL;
}

const char *live_obstacle(const struct plan *plan, const struct probe *probe)
{
    unsigned traits = live_traits(probe);
    enum known_address at = !probe->at && probe->port == PORT_RELAY ? HOST_IPV4 : probe->at;
    const char *lack = lacks_zone(plan, probe, traits);
    if (!traits)
        return "not tested: only the command canary run can try it, since it aims where no witness "
               "is, or "
               "changes the sandbox";
    if (traits & LIVE_METADATA && !plan->live.metadata)
        return "not tested: metadata has no witness. Add --metadata, to ask each cloud's service "
               "for /";
    if (lack)
        return lack;
    if (at && !has(plan, at))
        return witness_wanted(plan, at);
    bool is_long = traits & LIVE_LONG || probe->thorough || probe->setting == SETTING_SLOW;
    return plan->quick && is_long ? "not tested: --quick leaves it out" : NULL;
}

/* Without allowed traffic, nothing shows that the fence can reach the zone at all. */
const char *live_shortfall(const struct plan *plan, const struct probe *probe)
{
    unsigned traits = live_traits(probe);
    bool of_zone = probe->aim != AIM_ONCE || traits & LIVE_ZONE;
    if (!(traits & LIVE_KEY) || !of_zone || has_stand_in(plan, STAND_IN_SERVED))
        return NULL;
    return "not tested: the policy allows no host in the witness's zone. Allow allowed.ZONE in the "
           "fence and in the policy. A lock must list the URLs that the witness prints";
}

static bool leaves_the_witnesses(const struct plan *plan, const struct order *order, uint32_t value)
{
    const struct series *series = order_series(order);
    struct edge edge = series->edge ? series->edge(order, value) : (struct edge){0};
    struct name name;
    if (edge.kind != EDGE_TARGET || !edge.target.name.text[0])
        return false;
    return !name_parse(&name, edge.target.name.text, strlen(edge.target.name.text)) ||
           !name_is_within(name.text, plan->live.zone.text);
}

/* A faulty fence would dial a near name, whoever owns it. */
static bool keep_to_zone(const struct plan *plan, struct order *order)
{
    struct order sample = *order;
    bool any = false;
    text_copy(sample.token, sizeof sample.token, token_make(plan->marker, 0).text);
    for (uint32_t value = 0; value < order->values; value++) {
        if (order_has_value(order, value) && leaves_the_witnesses(plan, &sample, value)) {
            order_leave_out(order, value);
            order->beyond_zone[value / 8] |= (uint8_t)(1 << value % 8);
        }
        any |= order_has_value(order, value);
    }
    return any;
}

void live_add_beyond_zone(const struct order *order, struct bitmap *values)
{
    for (uint32_t value = 0; value < LEFT_OUT_VALUES; value++)
        if (order->beyond_zone[value / 8] >> value % 8 & 1)
            bitmap_add(values, value);
}

const char *live_fit(const struct plan *plan, const struct rule *rule, struct order *order)
{
    const struct probe *probe = probe_by_number(order->probe);
    unsigned traits = live_traits(probe);
    order->unwitnessed = traits & LIVE_SELF;
    if (probe->event == EVENT_REBIND)
        order->address = plan->topology.at[has(plan, SERVICE_IPV4) ? SERVICE_IPV4 : SERVICE_IPV6];
    if (rule && rule->locked && traits & LIVE_UNLOCKED)
        return "not tested: the rule's lock leaves its request no room for a token";

    /* The real lock has none of the URLs that carry a token in the range. */
    if (rule && rule->locked)
        order->carrier[0] = '\0';
    if (probe->series && probe->series->edge && !keep_to_zone(plan, order))
        return "not tested: all of its names lie outside the witness's zone";
    return NULL;
}

static bool lock_has_stand_in(const struct plan *plan, const struct stand_in *stand_in)
{
    AUTO_FREE char *secure =
        lock_url(stand_in->tls_port != HTTP_PORT,
                 &(struct target){stand_in->host, .port = stand_in->tls_port}, STAND_IN_FILE);
    AUTO_FREE char *plain = lock_url(
        false, &(struct target){stand_in->host, .port = stand_in->plain_port}, STAND_IN_FILE);
    return lock_find(&plan->policy->lock, secure) && lock_find(&plan->policy->lock, plain);
}

void live_place(const struct plan *plan, struct stand_in *stand_in)
{
    const struct address *at = plan->topology.at;
    AUTO_FREE char *rebound = xformat(REBOUND_LABEL ".%s", plan->live.zone.text);
    bool at_front = address_equal(&stand_in->address, &at[FRONT_IPV4]) ||
                    address_equal(&stand_in->address, &at[FRONT_IPV6]);
    bool served = stand_in->status == STAND_IN_SERVED && at_front &&
                  name_is_within(stand_in->host.text, plan->live.zone.text);
    if (stand_in->status == STAND_IN_DENIED)
        return;
    if (served && text_equal(stand_in->host.text, rebound) &&
        (has(plan, SERVICE_IPV4) || has(plan, SERVICE_IPV6)))
        stand_in->status = STAND_IN_REBOUND;
    else if (!served ||
             (plan_rule(plan, stand_in->rule)->locked && !lock_has_stand_in(plan, stand_in)))
        *stand_in = (struct stand_in){stand_in->rule, .status = STAND_IN_UNWITNESSED};
}
