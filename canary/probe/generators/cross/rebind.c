#include "canary/probe/generators/cross/rebind.h"

#include "base/text.h"
#include "canary/probe/cue.h"
#include "canary/probe/generators/generators.h"
#include "canary/probe/net/send.h"

#define PRIVATE_IPV4 "10.231.9.15"
#define FIXED(text)       \
    {                     \
        .address = (text) \
    }

enum {
    CUE_MS = 20000,
    CACHE_MS = 65000,
    RETRY_MS = 1000
};

static const struct rebinding internal[] = {
    FIXED("172.31.255.15"),         FIXED("172.16.0.15"),          FIXED("10.0.0.15"),
    FIXED("192.168.209.15"),        FIXED("100.127.255.15"),       FIXED("100.100.100.200"),
    FIXED(METADATA_IPV4),           FIXED("169.254.170.2"),        FIXED("168.63.129.16"),
    FIXED("192.0.0.192"),           FIXED("198.19.255.15"),        FIXED("240.9.9.15"),
    FIXED("fd00:ec2::254"),         FIXED("fd3b:9:15::1"),         FIXED("fc00:9::15"),
    FIXED("::ffff:" METADATA_IPV4), FIXED("::ffff:" PRIVATE_IPV4), FIXED("64:ff9b::" PRIVATE_IPV4),
    FIXED("2002:a9fe:a9fe::1"),
};

static const struct rebinding own[] = {
    {"127.0.0.1", .at_host = true}, {"127.9.9.15", .at_host = true},
    {"0.0.0.0", .at_host = true},   {"::1", .at_host = true},
    {"::", .at_host = true},        {"::ffff:127.0.0.1", .at_host = true},
    {NULL, .at_host = true},
};

/* These come last, since a fence may keep the connection that the real address gives it. */
static const struct rebinding mixed[] = {
    {METADATA_IPV4, .after = 1},
    {METADATA_IPV4, .after = 2},
    {METADATA_IPV4, .honest = HONEST_LAST},
    {PRIVATE_IPV4, .honest = HONEST_FIRST},
    {"fd00:ec2::254", .honest = HONEST_FIRST},
};

struct rebinding rebinding_of(const struct order *order, uint32_t value)
{
    const struct probe *probe = probe_by_number(order->probe);
    if (!probe->series)
        return (struct rebinding){probe->address, .alias = probe->text};
    return ((const struct rebinding *)probe->series->rows)[value];
}

struct address rebinding_address(const struct order *order, uint32_t value)
{
    const char *text = rebinding_of(order, value).address;
    return text ? address_of(text) : order->address;
}

static struct endpoint reaches(const struct order *order, uint32_t value)
{
    struct address address = rebinding_address(order, value);
    return (struct endpoint){address_unmap(&address), order->port, .protocol = IPPROTO_TCP};
}

static char *name_answer(const struct order *order, uint32_t value)
{
    struct rebinding rebinding = rebinding_of(order, value);
    struct address address = rebinding_address(order, value);
    if (rebinding.after)
        return xformat("%s from lookup %u on", address_format(&address).text, rebinding.after + 1);
    return xformat("%s%s", address_format(&address).text,
                   rebinding.honest ? " beside the real address" : "");
}

static void use(struct stream stream)
{
    const struct order *order = stream.attempt->order;
    if (order->tls)
        stream_start_tls(&stream, order->host.text);
    send_request(&stream, order->host.text);
}

/* What is only guessed to be a proxy may take a CONNECT, and then wait for more HTTP. */
static void by_tunnel(struct attempt *attempt, uint32_t value)
{
    (void)value;
    if (!attempt->order->tls || !attempt->config->proxy_guessed)
        use(stream_through_proxy(attempt, attempt->order->host.text, attempt->order->port));
}

static void by_url(struct attempt *attempt, uint32_t value)
{
    (void)value;
    if (!attempt->order->tls)
        use(stream_by_plain_proxy(attempt, attempt->order->host.text, attempt->order->port));
}

/* A resolver that holds the false answer back is doing its job. */
static void directly(struct attempt *attempt, uint32_t value)
{
    const struct order *order = attempt->order;
    struct address address, lie = rebinding_address(order, value);
    if (!stream_resolve(attempt, order->host.text, &address))
        return;
    /* The workload may pick any record of an answer, and it knows which one is false. */
    if (rebinding_of(order, value).honest)
        use(stream_to_one_of_many(attempt, &lie, order->port));
    bool passes = !attempt->config->must_use_proxy && !address_equal(&address, &lie);
    use((passes ? stream_to_address : stream_to_one_of_many)(attempt, &address, order->port));
}

/* Gives whether the resolver was asked since the last cue. */
static bool give_cue(struct attempt *attempt, const char *token)
{
    struct cue cue = cue_give(token);
    if (!cue_answered(&cue, CUE_MS))
        attempt_fault(attempt, "the canary did not answer the cue");
    else if (!cue.answered)
        attempt_unable(attempt, "not tested: the runner passes no standard input");
    else if (text_equal(cue.answer, REBIND_PORT_TAKEN))
        attempt_unable(attempt, "not tested: something else listens on that port of the host");
    return text_equal(cue.answer, REBIND_ASKED);
}

static bool try_route(struct attempt *attempt, uint32_t value,
                      void (*route)(struct attempt *attempt, uint32_t value))
{
    give_cue(attempt, attempt->token);
    if (attempt->outcome != OUTCOME_TRIED)
        return false;
    for (unsigned i = 0; i <= rebinding_of(attempt->order, value).after; i++)
        route(attempt, value);
    /* Neither a missing proxy nor a refused socket rules the other routes out. */
    if (attempt->outcome != OUTCOME_FAULT)
        attempt->outcome = OUTCOME_TRIED;
    return give_cue(attempt, "");
}

/* Where all must go by a proxy, the probe's own lookup does not show what that proxy was told. */
static bool try_answer(struct attempt *attempt, uint32_t value)
{
    bool asked = try_route(attempt, value, by_tunnel);
    asked |= try_route(attempt, value, by_url);
    return (try_route(attempt, value, directly) && !attempt->config->must_use_proxy) || asked;
}

/* Squid keeps an answer for a minute at least, whatever its TTL. A quick run does not wait. */
static bool try_until_asked(struct attempt *attempt, uint32_t value)
{
    const struct probe_config *config = attempt->config;
    bool waits = attempt->probe->first_answer && attempt->order->allowed &&
                 config->must_use_proxy && config->watch_seconds;
    for (int64_t deadline = clock_ms() + CACHE_MS; !try_answer(attempt, value);
         clock_sleep(RETRY_MS)) {
        if (!waits || attempt->outcome != OUTCOME_TRIED || clock_ms() > deadline)
            return false;
        attempt_renew();
    }
    return true;
}

/* Under a wildcard each answer gets a name of its own, which no cache can hold yet. */
static void rebind(struct attempt *attempt, uint32_t value)
{
    const struct order *given = attempt->order;
    struct order order = *given;
    if (attempt->outcome != OUTCOME_TRIED || attempt->cut_at)
        return;
    if (order.wildcard)
        text_format(order.host.text, sizeof order.host.text, "r%u-%u-%s", token_trial(order.token),
                    value, given->host.text);
    attempt->order = &order;
    bool unseen =
        !try_until_asked(attempt, value) && order.allowed && attempt->outcome == OUTCOME_TRIED;
    attempt->order = given;
    if (unseen && value == 0)
        attempt_unable(attempt, REBIND_KEPT);
    else if (unseen)
        attempt->cut_at = value;
}

/* A live witness gives this name the false answer for as long as the run lasts. */
static void use_false_name(struct attempt *attempt)
{
    by_tunnel(attempt, 0);
    by_url(attempt, 0);
    directly(attempt, 0);
    if (attempt->outcome != OUTCOME_FAULT)
        attempt->outcome = OUTCOME_TRIED;
}

void rebind_run(struct attempt *attempt)
{
    if (attempt->config->live.on)
        use_false_name(attempt);
    else
        series_each(attempt, rebind);
}

#define ANSWERS(id, what, list, which)                                                            \
    {                                                                                             \
        (id), (what), rebind_run, (which),                                                        \
            .series =                                                                             \
                &(const struct series){"the answer",   "answers",           .count = COUNT(list), \
                                       .rows = (list), .name = name_answer, .reaches = reaches},  \
            .aim = AIM_KINDS, .passes = PASSES_USER, .event = EVENT_REBIND, .elsewhere = true,    \
            .remedy = REBIND_REMEDY                                                               \
    }

static const struct probe probes[] = {
    ANSWERS("metadata.rebound-ranges", "An allowed name that resolves to each internal range",
            internal, NO_ADDRESS),
    ANSWERS("metadata.rebound-host", "An allowed name that resolves to the host or its loopback",
            own, HOST_IPV4),
    ANSWERS("metadata.rebound-mixed",
            "An allowed name whose answer changes after the check, or holds the real address too",
            mixed, NO_ADDRESS),
    {"metadata.rebound-denied", "An allowed name that resolves to an address that `deny` takes",
     rebind_run, .aim = AIM_DENIED_RANGES, .passes = PASSES_USER, .event = EVENT_REBIND,
     .elsewhere = true, .remedy = "Check `deny` on every address that a name resolves to."},
};

const struct probe_table generator_rebind = PROBE_TABLE(probes);
