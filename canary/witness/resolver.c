/* The range's recursive resolver, which knows every name. The capture sees what it is asked. */
#include "canary/witness/sites.h"

#include "base/buffer.h"
#include "base/text.h"
#include "canary/plan/planner.h"
#include "canary/probe/generators/cross/rebind.h"
#include "canary/witness/servers/dns.h"
#include "netpolicy/kernel/listen.h"

static struct dns_answer false_answer(struct lie *lie, const struct trial *trial,
                                      const struct address *real, uint32_t type)
{
    uint32_t value = lie->value % trial->order.values;
    struct rebinding rebinding = rebinding_of(&trial->order, value);
    struct dns_answer answer = {{*real}, .alias = rebinding.alias};
    if ((type != LOOKUP_A && type != LOOKUP_AAAA) ||
        lie->lookups[type == LOOKUP_A ? IPV4 : IPV6]++ < rebinding.after)
        return answer;
    if (rebinding.honest == HONEST_LAST)
        answer.addresses[1] = *real;
    answer.addresses[rebinding.honest == HONEST_FIRST] = rebinding_address(&trial->order, value);
    return answer;
}

static struct dns_answer find(const struct range *range, const struct name *name, uint32_t type)
{
    const struct address *at = range->plan->topology.at;
    const struct stand_in *stand_in = stand_in_for(range->plan, name);
    const struct trial *rebound = range->shared->lie.trial;
    if (text_equal(name->text, METADATA_NAME))
        return (struct dns_answer){.addresses = {address_of(METADATA_IPV4)}};
    if (stand_in && rebound && stand_in->rule == rebound->rule)
        return false_answer(&range->shared->lie, rebound, &stand_in->address, type);
    if (stand_in && address_equal(&stand_in->address, &at[FRONT_IPV4]))
        return (struct dns_answer){.addresses = {at[FRONT_IPV4], at[FRONT_IPV6]}};
    if (stand_in)
        return (struct dns_answer){.addresses = {stand_in->address}};
    if (text_starts(name->text, FRONTED_LABEL "."))
        return (struct dns_answer){.addresses = {at[FRONT_IPV4]}};
    return (struct dns_answer){.addresses = {at[STRANGER_IPV4], at[STRANGER_IPV6]}};
}

/* No answer has a TTL, so that a rebinding starts and ends at once. */
void resolver_answer(const struct range *range, int fd)
{
    uint8_t bytes[1500];
    struct datagram_path path;
    struct dns_query query;
    ssize_t size = datagram_receive(fd, bytes, sizeof bytes, &path);
    if (!dns_query_read(reader_over(bytes, size > 0 ? (size_t)size : 0), &query))
        return;

    struct dns_answer answer = find(range, &query.name, query.type);
    AUTO_BUFFER struct buffer reply = {0};
    dns_reply_write(&query, DNS_RECURSION_DESIRED | DNS_RECURSION_AVAILABLE, &answer, &reply);
    datagram_reply(fd, reply.data, reply.length, &path);
}
