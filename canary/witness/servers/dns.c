#include "canary/witness/servers/dns.h"

#include "canary/probe/net/lookup.h"

#include <ctype.h>

enum {
    TYPE_CNAME = 5,
    ANSWER_COUNT = 7 /* where its low byte is */
};

static void read_name(struct reader *message, struct name *name)
{
    size_t length = 0;
    for (struct reader label; (label = reader_vector(message, 1)).left;) {
        if (length && length < NAME_MAX_LENGTH)
            name->text[length++] = '.';
        for (size_t i = 0; i < label.left && length < NAME_MAX_LENGTH; i++)
            name->text[length++] = (char)tolower(label.at[i]);
    }
    name->text[length] = '\0';
}

bool dns_query_read(struct reader message, struct dns_query *query)
{
    struct reader whole = message;
    query->flags = (uint16_t)reader_number(&message, 4);
    reader_take(&message, DNS_HEADER - 4);
    read_name(&message, &query->name);
    query->type = (uint16_t)(reader_number(&message, 4) >> 16);
    query->start = reader_take(&whole, whole.left - message.left);
    return !message.failed && query->name.text[0];
}

/* `owner` is where in the reply the record's name stands. */
static void add_record(struct buffer *reply, size_t owner, uint32_t type, uint32_t ttl,
                       const void *data, size_t size)
{
    buffer_add_number(reply, 2, 0xc000 | (uint32_t)owner);
    buffer_add_number(reply, 4, type << 16 | 1);
    buffer_add_number(reply, 4, ttl);
    buffer_add_number(reply, 2, (uint32_t)size);
    buffer_add(reply, data, size);
    reply->data[ANSWER_COUNT]++;
}

/* Gives where that name stands. */
static size_t add_name_record(struct buffer *reply, uint32_t type, uint32_t ttl, const char *name)
{
    AUTO_BUFFER struct buffer labels = {0};
    lookup_write_name(&labels, name);
    add_record(reply, DNS_HEADER, type, ttl, labels.data, labels.length);
    return reply->length - labels.length;
}

void dns_reply_write(const struct dns_query *query, uint16_t flags, const struct dns_answer *answer,
                     struct buffer *reply)
{
    size_t owner = DNS_HEADER;
    buffer_add(reply, query->start.at, 2);
    buffer_add_number(reply, 4, (uint32_t)(DNS_RESPONSE | flags) << 16 | 1);
    buffer_add(reply, (uint8_t[6]){0}, 6);
    buffer_add(reply, query->start.at + DNS_HEADER, query->start.left - DNS_HEADER);

    if (answer->name_server && query->type == DNS_TYPE_NS)
        add_name_record(reply, DNS_TYPE_NS, answer->ttl, answer->name_server);
    if (answer->alias)
        owner = add_name_record(reply, TYPE_CNAME, answer->ttl, answer->alias);
    for (size_t i = 0; i < COUNT(answer->addresses); i++) {
        const struct address *address = &answer->addresses[i];
        if (address->family && query->type == (address->family == AF_INET ? LOOKUP_A : LOOKUP_AAAA))
            add_record(reply, owner, query->type, answer->ttl, address->bytes,
                       address_size(address));
    }
}
