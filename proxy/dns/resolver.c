#include "proxy/dns/resolver.h"

#include "base/text.h"
#include "netpolicy/kernel/listen.h"
#include "proxy/dns/query.h"
#include "proxy/flow/questions.h"

enum {
    DATAGRAM_MAX = 1500,
    BATCH = 64,
    DNS_SRV = 33,
    STREAM_IDLE_MS = 10000,
    STREAM_MESSAGE_MAX = 2 + 65535
};

/* apt asks for a host's SRV records before its address. That is a question about the host, whose
 * answer is empty, and no name of its own to deny. */
static struct name subject_of(const struct query *query)
{
    static const char *const services[] = {"_http._tcp.", "_https._tcp."};
    struct name name = query->name;
    for (size_t i = 0; query->type == DNS_SRV && i < COUNT(services); i++)
        if (text_starts(query->name.text, services[i]))
            text_copy(name.text, sizeof name.text, query->name.text + strlen(services[i]));
    return name;
}

static enum dns_code decide(struct proxy *proxy, const struct query *query, const struct pin **pin)
{
    static const struct rule unasked = {.pattern.kind = PATTERN_ANY_LABELS};
    struct record record = {
        .reason = REASON_BAD_NAME, .via = "dns", .target.name = subject_of(query)};
    if (query->type != DNS_A && query->type != DNS_AAAA)
        text_format(record.detail, sizeof record.detail, "type %u", query->type);
    if (target_is_name(&record.target)) {
        struct decision decision = policy_decide(proxy->policy, &record.target);
        record.reason = decision.reason;
        record.rule = decision.rule;
    }
    bool wants_address =
        query->class == DNS_CLASS_IN && (query->type == DNS_A || query->type == DNS_AAAA);
    if (!token_bucket_has_room(&proxy->queries, LIMIT_QUERIES_BURST, LIMIT_QUERIES_PER_SECOND))
        record.reason = REASON_QUERY_LIMIT;
    else
        proxy->queries.spent++;
    /* The question waits for a connection, which has a port. Until then nothing is decided. */
    if (reason_lacks_rule(record.reason) && questions_can_ask(proxy, &record.target.name) &&
        pins_have_room(&proxy->pins, &query->name, &unasked)) {
        *pin = wants_address ? pins_add(&proxy->pins, &query->name, &unasked) : NULL;
        return DNS_NOERROR;
    }
    if (record.reason == REASON_ALLOWED && wants_address &&
        !pins_have_room(&proxy->pins, &query->name, record.rule))
        record.reason = REASON_NAME_LIMIT;
    if (record.reason != REASON_ALLOWED) {
        audit_refusal(proxy->audit, &record);
        return record.reason == REASON_NAME_LIMIT || record.reason == REASON_QUERY_LIMIT
                   ? DNS_SERVFAIL
                   : DNS_NXDOMAIN;
    }
    if (!audit_grant(proxy->audit, &record))
        return DNS_SERVFAIL;
    *pin = wants_address ? pins_add(&proxy->pins, &query->name, record.rule) : NULL;
    return DNS_NOERROR;
}

static void answer(struct proxy *proxy, const void *bytes, size_t size, struct buffer *reply)
{
    struct query query;
    const struct pin *pin = NULL;
    if (!query_parse(&query, bytes, size))
        return;
    enum dns_code code = query.question.left ? decide(proxy, &query, &pin) : DNS_FORMERR;
    if (code != DNS_NOERROR || !pin) {
        query_reply(&query, code, NULL, reply);
        return;
    }
    struct address address = pins_address(&proxy->pins, pin, query.type == DNS_A ? IPV4 : IPV6);
    query_reply(&query, code, &address, reply);
}

void resolver_on_datagram(int fd, short what, void *context)
{
    (void)what;
    for (int i = 0; i < BATCH; i++) {
        uint8_t bytes[DATAGRAM_MAX];
        struct datagram_path path;
        ssize_t size = datagram_receive(fd, bytes, sizeof bytes, &path);
        if (size < 0)
            return;
        AUTO_BUFFER struct buffer reply = {0};
        answer(context, bytes, (size_t)size, &reply);
        if (reply.length)
            datagram_reply(fd, reply.data, reply.length, &path);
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
    AUTO_BUFFER struct buffer reply = {0};
    answer(flow->proxy, message.at, message.left, &reply);
    buffer_drop(&client->in, 2 + message.left);
    if (reply.length) {
        buffer_add_number(&client->out, 2, (uint32_t)reply.length);
        buffer_add(&client->out, reply.data, reply.length);
    }
    return true;
}

static void step(struct flow *flow)
{
    struct channel *client = flow->client;
    channel_flush(client);
    channel_fill(client, STREAM_MESSAGE_MAX);
    if (answer_next(flow)) {
        flow_deadline(flow, STREAM_IDLE_MS);
        channel_wake(client);
    } else if (client->unwritable || (client->ended && client->out.length == 0)) {
        flow_close(flow);
    }
}

void resolver_start_stream(struct flow *flow)
{
    static const struct stage stage = {.step = step};
    flow_advance(flow, &stage);
    flow_deadline(flow, STREAM_IDLE_MS);
}
