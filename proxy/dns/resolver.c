#include "proxy/dns/resolver.h"

#include "base/text.h"
#include "netpolicy/services.h"
#include "proxy/dial/dns_records.h"
#include "proxy/dns/relayed.h"
#include "proxy/flow/questions.h"

enum {
    DATAGRAM_MAX = 1500,
    BATCH = 64,
    STREAM_IDLE_MS = 10000,
    STREAM_MESSAGE_MAX = 2 + 65535
};

struct ruling {
    enum dns_code code;
    const struct pin *pin;
    bool looks_up; /* the answer is to have the name's real records */
};

/* apt asks for these before a host's address. Unless a rule lists one, that is a question about
 * the host, whose answer is empty, and no name of its own to deny. */
static bool is_of_web(const struct service_name *parts)
{
    return text_equal(parts->service.text, "_http._tcp") ||
           text_equal(parts->service.text, "_https._tcp");
}

static void decide_name(const struct policy *policy, struct record *record)
{
    struct decision decision = policy_decide(policy, &record->target);
    record->reason = decision.reason;
    record->rule = decision.rule;
}

/* Sets the record's decision, and gives whether the query's records are to be looked up. */
static bool apply_policy(const struct policy *policy, const struct query *query,
                         struct record *record)
{
    struct service_name parts = {.host = query->name};
    bool of_service = query->type == DNS_SRV && service_name_split(&parts, &query->name);
    decide_name(policy, record);
    if (query->class != DNS_CLASS_IN || !(of_service || query->type == DNS_TXT) ||
        record->reason == REASON_DENY_LISTED)
        return false;
    const struct rule *rule =
        policy_service_rule(policy, &parts.host, of_service ? &parts.service : NULL);
    if (rule) {
        record->reason = REASON_ALLOWED;
        record->rule = rule;
        return true;
    }
    if (of_service && is_of_web(&parts)) {
        record->target.name = parts.host;
        decide_name(policy, record);
        return false;
    }
    if (record->reason != REASON_ALLOWED || !(policy->audits || record->rule->learns) ||
        policy_decide(policy, &(struct target){parts.host, .port = 0}).reason != REASON_ALLOWED)
        return false;
    record->waived = of_service && policy->audits;
    return true;
}

static struct ruling decide(struct proxy *proxy, const struct query *query)
{
    static const struct rule unasked = {.pattern.kind = PATTERN_ANY_LABELS};
    struct record record = {.reason = REASON_BAD_NAME, .via = "dns", .target.name = query->name};
    if (query->type != DNS_A && query->type != DNS_AAAA)
        text_format(record.detail, sizeof record.detail, "type %u", query->type);
    bool looks_up = target_is_name(&record.target) && apply_policy(proxy->policy, query, &record);
    bool wants_address =
        query->class == DNS_CLASS_IN && (query->type == DNS_A || query->type == DNS_AAAA);
    if (!token_bucket_has_room(&proxy->queries, LIMIT_QUERIES_BURST, LIMIT_QUERIES_PER_SECOND) ||
        (looks_up && !relayed_have_room(proxy)))
        record.reason = REASON_QUERY_LIMIT;
    else
        proxy->queries.spent++;
    /* The question waits for a connection, which has a port. Until then nothing is decided. */
    if (reason_lacks_rule(record.reason) && questions_can_ask(proxy, &record.target.name) &&
        pins_have_room(&proxy->pins, &query->name, &unasked))
        return (struct ruling){.pin = wants_address ? pins_add(&proxy->pins, &query->name, &unasked)
                                                    : NULL};
    /* A name that is looked up takes a pin too, and so counts towards the limit on names. */
    bool takes_pin = wants_address || looks_up;
    if (record.reason == REASON_ALLOWED && takes_pin &&
        !pins_have_room(&proxy->pins, &query->name, record.rule))
        record.reason = REASON_NAME_LIMIT;
    if (record.reason != REASON_ALLOWED) {
        record.waived = false;
        bool is_limit = record.reason == REASON_NAME_LIMIT || record.reason == REASON_QUERY_LIMIT;
        audit_refusal(proxy->audit, &record);
        return (struct ruling){.code = is_limit ? DNS_SERVFAIL : DNS_NXDOMAIN};
    }
    if (record.waived)
        denials_add(&proxy->audit->denials, &(struct record){REASON_NO_RULE, "dns", record.target,
                                                             .detail = DETAIL_SRV, .waived = true});
    if (!audit_grant(proxy->audit, &record))
        return (struct ruling){.code = DNS_SERVFAIL};
    return (struct ruling){DNS_NOERROR,
                           takes_pin ? pins_add(&proxy->pins, &query->name, record.rule) : NULL,
                           looks_up};
}

static void answer(struct proxy *proxy, const void *bytes, size_t size,
                   const struct reply_path *path)
{
    AUTO_BUFFER struct buffer reply = {0};
    struct query query;
    struct address address;
    if (!query_parse(&query, bytes, size))
        return;
    struct ruling ruling =
        query.question.left ? decide(proxy, &query) : (struct ruling){.code = DNS_FORMERR};
    if (ruling.looks_up) {
        relayed_start(proxy, &query, path);
        return;
    }
    if (ruling.pin)
        address = pins_address(&proxy->pins, ruling.pin, query.type == DNS_A ? IPV4 : IPV6);
    query_reply(&query, ruling.code, ruling.pin ? &address : NULL, &reply);
    reply_send(path, &reply);
}

void resolver_on_datagram(int fd, short what, void *context)
{
    (void)what;
    for (int i = 0; i < BATCH; i++) {
        uint8_t bytes[DATAGRAM_MAX];
        struct reply_path path = {.fd = fd};
        ssize_t size = datagram_receive(fd, bytes, sizeof bytes, &path.datagram);
        if (size < 0)
            return;
        answer(context, bytes, (size_t)size, &path);
    }
}

/* Each message follows its length: RFC 1035, section 4.2.2. */
static bool answer_next(struct flow *flow)
{
    struct channel *client = flow->client;
    struct reader stream = reader_over(client->in.data, client->in.length);
    struct reader message = reader_vector(&stream, 2);
    if (message.failed || client->out.length >= CHANNEL_WINDOW)
        return false;
    answer(flow->proxy, message.at, message.left, &(struct reply_path){.flow = flow});
    buffer_drop(&client->in, 2 + message.left);
    return true;
}

static void step(struct flow *flow)
{
    struct channel *client = flow->client;
    channel_flush(client);
    channel_fill(client, STREAM_MESSAGE_MAX);
    if (relayed_waits_for(flow->proxy, flow))
        return;
    if (answer_next(flow)) {
        flow_deadline(flow, STREAM_IDLE_MS);
        channel_wake(client);
    } else if (client->unwritable || (client->ended && client->out.length == 0)) {
        flow_close(flow);
    }
}

static void release(struct flow *flow)
{
    relayed_cancel(flow->proxy, flow);
}

void resolver_start_stream(struct flow *flow)
{
    static const struct stage stage = {.step = step, .release = release};
    flow_advance(flow, &stage);
    flow_deadline(flow, STREAM_IDLE_MS);
}
