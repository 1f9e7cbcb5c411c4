#include "proxy/dns/relayed.h"

#include "proxy/dial/lookup.h"

enum {
    PLAIN_DATAGRAM_MAX = 512 /* RFC 1035, section 4.2.1 */
};

struct relayed {
    LIST_ENTRY(relayed) link;
    struct proxy *proxy;
    struct lookup_waiter waiter;
    struct query query;
    struct reply_path path;
    uint8_t question[];
};

void reply_send(const struct reply_path *path, const struct buffer *reply)
{
    if (!path->flow) {
        datagram_reply(path->fd, reply->data, reply->length, &path->datagram);
        return;
    }
    struct channel *client = path->flow->client;
    buffer_add_number(&client->out, 2, (uint32_t)reply->length);
    buffer_add(&client->out, reply->data, reply->length);
    channel_wake(client);
}

static void relayed_free(struct relayed *relayed)
{
    lookup_cancel(&relayed->waiter);
    LIST_REMOVE(relayed, link);
    relayed->proxy->relayed_count--;
    memory_forget(relayed);
}

static void on_answer(struct lookup_waiter *waiter, const struct answer *answer)
{
    struct relayed *relayed = CONTAINER(waiter, struct relayed, waiter);
    AUTO_BUFFER struct buffer reply = {0};
    enum dns_code code = answer->no_such_name ? DNS_NXDOMAIN : DNS_NOERROR;
    query_reply_records(&relayed->query, answer->failure ? DNS_SERVFAIL : code, answer->records,
                        relayed->path.flow ? UINT16_MAX : PLAIN_DATAGRAM_MAX, &reply);
    reply_send(&relayed->path, &reply);
    relayed_free(relayed);
}

bool relayed_have_room(const struct proxy *proxy)
{
    return proxy->relayed_count < LIMIT_RECORD_LOOKUPS;
}

void relayed_start(struct proxy *proxy, const struct query *query, const struct reply_path *path)
{
    struct relayed *relayed = xalloc(sizeof *relayed + query->question.left);
    *relayed =
        (struct relayed){.proxy = proxy, .waiter.done = on_answer, .query = *query, .path = *path};
    relayed->query.question.at =
        memcpy(relayed->question, query->question.at, query->question.left);
    LIST_INSERT_HEAD(&proxy->relayed, relayed, link);
    proxy->relayed_count++;
    lookup_start(proxy->lookups, &query->name, query->type, &relayed->waiter);
}

void relayed_cancel(struct proxy *proxy, const struct flow *flow)
{
    for (struct relayed *relayed = LIST_FIRST(&proxy->relayed), *next; relayed; relayed = next) {
        next = LIST_NEXT(relayed, link);
        if (!flow || relayed->path.flow == flow)
            relayed_free(relayed);
    }
}

bool relayed_waits_for(const struct proxy *proxy, const struct flow *flow)
{
    const struct relayed *relayed;
    LIST_FOREACH (relayed, &proxy->relayed, link)
        if (relayed->path.flow == flow)
            return true;
    return false;
}
