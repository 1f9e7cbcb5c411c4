/* The little of the DNS wire format that the gateway needs: RFC 1035, section 4.1. */
#pragma once

#include "base/buffer.h"
#include "base/net/address.h"
#include "base/net/name.h"
#include "base/reader.h"

enum {
    DNS_A = 1,
    DNS_AAAA = 28,
    DNS_CLASS_IN = 1
};
enum dns_code {
    DNS_NOERROR = 0,
    DNS_FORMERR = 1,
    DNS_SERVFAIL = 2,
    DNS_NXDOMAIN = 3
};

struct query {
    uint16_t id, flags;
    struct reader question; /* as it was asked, to be echoed; empty if it is malformed */
    struct name name;       /* empty if the question's name is not a host name */
    uint16_t type, class;
};

/* False for a message that deserves no reply at all. Sections after the question are ignored. */
MUST_CHECK bool query_parse(struct query *query, const void *bytes, size_t size);

/* Appends the reply, with one record unless `address` is NULL. */
void query_reply(const struct query *query, enum dns_code code, const struct address *address,
                 struct buffer *out);

/*
 * The same, with the records that dns_records_read gave. If the reply would be longer than `most`
 * bytes, it has none, and says that it is truncated.
 */
void query_reply_records(const struct query *query, enum dns_code code, struct reader records,
                         size_t most, struct buffer *out);
