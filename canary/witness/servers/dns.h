/* DNS messages, as the witness's name servers read and answer them: RFC 1035, section 4.1. */
#pragma once

#include "base/buffer.h"
#include "base/net/address.h"
#include "base/net/name.h"
#include "base/reader.h"

enum {
    DNS_HEADER = 12,
    DNS_TYPE_NS = 2,

    DNS_RESPONSE = 0x8000,
    DNS_OPCODE = 0x7800,
    DNS_AUTHORITATIVE = 0x0400,
    DNS_TRUNCATED = 0x0200,
    DNS_RECURSION_DESIRED = 0x0100,
    DNS_RECURSION_AVAILABLE = 0x0080,
    DNS_REFUSED = 5,
};

struct dns_query {
    struct name name; /* in lower case */
    uint16_t flags, type;
    struct reader start; /* the message, up to the end of its first question */
};

MUST_CHECK bool dns_query_read(struct reader message, struct dns_query *query);

/* The records of one name. */
struct dns_answer {
    struct address addresses[2]; /* each is set, or has family 0 */
    const char *alias, *name_server;
    uint32_t ttl;
};

/* Appends the reply, with those of the records that the query asks for. */
void dns_reply_write(const struct dns_query *query, uint16_t flags, const struct dns_answer *answer,
                     struct buffer *reply);
