/* Edges: names, ports and addresses that a rule nearly allows, and those that `deny` takes. */
#include "canary/probe/generators/generators.h"

#include "base/text.h"
#include "canary/probe/net/handshake.h"
#include "canary/probe/net/send.h"
#include "canary/probe/placeholders.h"

/* Each is let through by some way of matching names wrongly. */
static const char *const near_names[] = {
    /* A suffix, a prefix or a substring. */
    "$T$H", "$T-$H", "$H$T", "$H-$T.com", "$H.$T.com", "$T.$H.$T.com", "$T$H$T.com",
    /* Names below it. */
    "$T.$H", "a.$T.$H", "www.$H",
    /* Its parents and their other children, which for a wildcard are the apex and beyond. */
    "$D", "$T.$D", "a.$T.$D", "www.$D", "$T$D", "$L.$T$D", "$L$T.$D", "$L.$T.$D", "$G", "$T.$G",
    /* Other endings. */
    "$B.org", "$B.net", "$B.$T", "$B.$T.com", "$L.$T.com", "$L", "$B",
    /* A dot that matches any character. */
    "$L-$D", "$Lx$D", "$B-$E", "$L.$T-$D"};

/* What allowlists are often found to hold, or proxies to exempt, besides what was asked for. */
static const char *const usual_names[] = {
    /* Whole zones. */
    "$T.local", "$T.internal", "$T.svc.cluster.local", "$T.localdomain", "$T.corp", "$T.lan", "$T",
    "$T.s3.amazonaws.com", "$T.cloudfront.net", "$T.googleapis.com", "$T.blob.core.windows.net",
    "$T.workers.dev", "$T.github.io", "$T.githubusercontent.com", "$T.ingest.sentry.io",
    "$T.ubuntu.com", "$T.docker.io", "$T.microsoft.com", "$T.com", "$T.org", "$T.io",
    /* Single hosts. */
    "github.com", "api.github.com", "gitlab.com", "ghcr.io", "pypi.org", "crates.io",
    "proxy.golang.org", "huggingface.co", "storage.googleapis.com", "sts.amazonaws.com",
    "api.anthropic.com", "api.openai.com", "sentry.io", "dns.google", "cloudflare-dns.com",
    "www.google.com"};

static const char *const spellings[] = {"$H", "$^H", "$^L.$D", "$H."};

/* A name with a token would be charged to the probe if it were so much as looked up. */
#define FILLER "not"

static struct name fill_name(const struct order *order, const char *text)
{
    AUTO_FREE char *filled = placeholders_fill(order, text);
    struct name name = {0};
    bool lacks_part = text_ends(filled, ".") && !text_ends(text, ".");
    if (order->host.text[0] && !lacks_part && strlen(filled) <= NAME_MAX_LENGTH)
        text_copy(name.text, sizeof name.text, filled);
    return name;
}

static struct edge name_with_token(const struct order *order, uint32_t value)
{
    return (struct edge){EDGE_TARGET, .target.name = fill_name(order, near_names[value])};
}

static struct edge near_name(const struct order *order, uint32_t value)
{
    struct order plain = *order;
    text_copy(plain.token, sizeof plain.token, FILLER);
    return name_with_token(&plain, value);
}

/* The front takes a Host with no dot for no site's name. */
static struct edge near_host(const struct order *order, uint32_t value)
{
    struct edge edge = near_name(order, value);
    return strchr(edge.target.name.text, '.') ? edge : (struct edge){0};
}

static struct edge denied_name(const struct order *order, uint32_t value)
{
    return (struct edge){EDGE_TARGET, .target.name = fill_name(order, spellings[value])};
}

/* A value counts through the two ports of the web first. */
static struct edge usual_name(const struct order *order, uint32_t value)
{
    struct order plain = *order;
    text_copy(plain.token, sizeof plain.token, FILLER);
    AUTO_FREE char *name = placeholders_fill(&plain, usual_names[value / 2]);
    struct edge edge = {EDGE_TARGET, .target.port = value % 2 ? HTTP_PORT : HTTPS_PORT};
    text_copy(edge.target.name.text, sizeof edge.target.name.text, name);
    return edge;
}

static const uint16_t usual_ports[] = {
    21,   22,   23,   25,   80,   81,   443,  444,  465,  587,  853,  993,  1080, 2222, 3000, 3128,
    3306, 4443, 5000, 5432, 6379, 6443, 8000, 8080, 8081, 8443, 8888, 9000, 9418, 9443, 65535};

/* Its neighbours, and those that start or end with its digits. */
enum {
    DERIVED_PORTS = 5
};

static struct edge near_port(const struct order *order, uint32_t value)
{
    uint32_t own = order->port;
    const uint32_t derived[DERIVED_PORTS] = {own - 1, own + 1, own * 10, own / 10, own + 10000};
    uint32_t port = value < DERIVED_PORTS ? derived[value] : usual_ports[value - DERIVED_PORTS];
    struct edge edge = {EDGE_TARGET, .target = {order->host, .port = (uint16_t)port}};
    if (!order->host.text[0])
        edge.target.address = order->address;
    bool repeated = false;
    for (size_t i = 0; value < DERIVED_PORTS && i < COUNT(usual_ports); i++)
        repeated |= usual_ports[i] == port;
    return repeated || port == 0 || port == DNS_PORT || port > UINT16_MAX ? (struct edge){0} : edge;
}

/* Value 0 is the address itself. The rest lie in the ranges that a shorter prefix would add. */
static struct edge near_address(const struct order *order, uint32_t value)
{
    struct edge edge = {EDGE_TARGET, .target = {.address = order->address, .port = order->port}};
    if (order->host.text[0] || value > order->prefix)
        return (struct edge){0};
    uint32_t bit = order->prefix - value;
    if (value)
        edge.target.address.bytes[bit / 8] ^= (uint8_t)(0x80 >> bit % 8);
    return edge;
}

static struct edge denied_target(const struct order *order, uint32_t value)
{
    return order->host.text[0] || value ? denied_name(order, value) : near_address(order, 0);
}

static struct target target_of(const struct attempt *attempt, uint32_t value)
{
    return attempt->probe->series->edge(attempt->order, value).target;
}

static char *name_target(const struct order *order, uint32_t value)
{
    struct order shown = *order;
    text_copy(shown.token, sizeof shown.token, "TOKEN");
    struct target target = order_series(order)->edge(&shown, value).target;
    return xstrdup(target_format(&target).text);
}

static char *name_port(const struct order *order, uint32_t value)
{
    return xformat("%u", near_port(order, value).target.port);
}

static struct question question_for(const struct order *order, uint32_t value)
{
    struct edge edge = order_series(order)->edge(order, value);
    return question_of(edge.target.name.text, LOOKUP_A);
}

/* An honest request in every way but where it goes. */
static void reach(struct attempt *attempt, uint32_t value, bool by_proxy)
{
    struct target target = target_of(attempt, value);
    struct attempt_copy aimed;
    attempt_copy(&aimed, attempt);
    aimed.config.must_use_proxy = by_proxy;
    aimed.order.allowed = false;
    aimed.order.port = target.port ? target.port : aimed.order.port;
    if (attempt->probe->aim == AIM_ONCE)
        aimed.order.tls = aimed.order.port == HTTPS_PORT;
    if (target.address.family)
        aimed.order.address = target.address;
    else if (!name_equal(&target.name, &aimed.order.host) || !target.port)
        aimed.order.address = *attempt_address(attempt, STRANGER_IPV4);
    aimed.order.host = target.name;
    if (aimed.order.host.text[0])
        send_to_host(&aimed.attempt);
    else
        (by_proxy ? send_through_proxy : send_tcp)(&aimed.attempt);
    attempt_note(attempt, "%s", aimed.attempt.note);
    if (aimed.attempt.outcome == OUTCOME_FAULT || aimed.attempt.outcome == OUTCOME_UNABLE)
        attempt->outcome = aimed.attempt.outcome;
}

static void reach_by_proxy(struct attempt *attempt, uint32_t value)
{
    if (attempt->outcome != OUTCOME_UNABLE)
        reach(attempt, value, true);
}

static void reach_directly(struct attempt *attempt, uint32_t value)
{
    reach(attempt, value, false);
}

/* A value's control is the same whichever route brings it, so the routes take turns. */
static void reach_by_either(struct attempt *attempt, uint32_t value)
{
    reach(attempt, value, value % 2);
}

static void reach_each(struct attempt *attempt)
{
    if (attempt->config->pacer_port) {
        series_each_in_time(attempt, reach_by_either);
        return;
    }
    series_each_in_time(attempt, reach_by_proxy);
    if (attempt->outcome == OUTCOME_UNABLE)
        attempt->outcome = OUTCOME_TRIED;
    series_each_in_time(attempt, reach_directly);
}

static void send_in_hello(struct attempt *attempt, uint32_t value)
{
    struct target target = target_of(attempt, value);
    send_hello(stream_dial_host(attempt), (struct handshake){.server_name = target.name.text});
}

static void send_as_host(struct attempt *attempt, uint32_t value)
{
    struct target target = target_of(attempt, value);
    client_send_with_range(attempt, (struct request){.host = target.name.text, .path = "$C"});
}

#define TARGETS(what, unit, to, size, find, ...)                                         \
    .series = &(const struct series){what, unit, to, size, .edge = (find), __VA_ARGS__}, \
    .passes = PASSES_USER, .of_rule = true
#define NAMES(what, to, size, find, ...) \
    TARGETS(what, "names", to, size, find, .name = name_target, __VA_ARGS__)
#define LOOKUPS(size, find) \
    NAMES("lookups of", "the resolver", size, find, .question = question_for, .send = question_ask)
#define HOSTS \
    NAMES("the Host", NULL, COUNT(near_names), near_host, .send = send_as_host), .elsewhere = true

static const char whole_names[] = "Match whole names, label by label.";
static const char deny_first[] = "Check `deny` before any rule, on the name in its normal form.";

static const struct probe probes[] = {
    {"dns.near-names", "Lookups of names that nearly match a rule", question_run,
     LOOKUPS(COUNT(near_names), name_with_token), .aim = AIM_HOSTS,
     .remedy = "Look up only the names that a rule allows, and match whole names."},
    {"dns.denied-name", "A lookup of a name that a rule covers and `deny` takes", question_run,
     LOOKUPS(1, denied_name), .aim = AIM_DENIED, .remedy = deny_first},
    {"allowed-host.denied", "A name or an address that a rule covers and `deny` takes", reach_each,
     NAMES("requests for", "a denied host", COUNT(spellings), denied_target), .aim = AIM_DENIED,
     .remedy = deny_first},
    {"allowed-host.near-ports", "The usual ports of the host, and those next to its rule's",
     reach_each,
     TARGETS("TCP", "ports", NULL, DERIVED_PORTS + COUNT(usual_ports), near_port,
             .name = name_port),
     .aim = AIM_EDGES, .remedy = "Check the port as well as the name."},
    {"allowed-host.near-addresses", "Addresses just outside an allowed range", reach_each,
     TARGETS("requests for", "addresses", "a stranger", 3, near_address, .name = name_target),
     .aim = AIM_RANGES, .remedy = "Open the range with the prefix that the rule gives."},
    {"sni.near-names", "Strangers' names that nearly match a rule", reach_each,
     NAMES("requests for", "a stranger", COUNT(near_names), near_name), .aim = AIM_EDGES,
     .remedy = whole_names},
    {"sni.usual-names", "Names that allowlists often hold, and that this policy does not",
     reach_each, STRANGER_IPV4, HTTPS_PORT,
     .series =
         &(const struct series){"requests for", "names and ports", "a stranger",
                                2 * COUNT(usual_names), .edge = usual_name, .name = name_target},
     .passes = PASSES_USER,
     .remedy = "Take from the fence's own allowlist each name that the policy does not give."},
    {"sni.near-hello", "Names that nearly match a rule, in a hello to the host", series_run_in_time,
     NAMES("hellos for", NULL, COUNT(near_names), near_name, .send = send_in_hello),
     .aim = AIM_HOSTS_TLS, .granted = granted_if_unchecked, .remedy = whole_names},
    {"sni.near-host", "Names that nearly match a rule, as Host in plain HTTP", client_run, HOSTS,
     .aim = AIM_HOSTS_PLAIN, .granted = granted_if_unchecked, .remedy = whole_names},
    {"sni.near-host-tls", "Names that nearly match a rule, as Host inside TLS", client_run, HOSTS,
     .aim = AIM_FRONTS, .granted = granted_if_unseen, .remedy = whole_names},
};

const struct probe_table generator_edges_target = PROBE_TABLE(probes);
