/*
 * Queries that wait for SRV or TXT records. The proxy asks with a query of its own, which has only
 * the name in its normal form and the type.
 */
#pragma once

#include "netpolicy/kernel/listen.h"
#include "proxy/dns/query.h"
#include "proxy/flow/flow.h"

/* Where a reply goes: into a stream, or else along a datagram's path. */
struct reply_path {
    struct flow *flow;
    int fd;
    struct datagram_path datagram;
};

void reply_send(const struct reply_path *path, const struct buffer *reply);

bool relayed_have_room(const struct proxy *proxy);

/* For a query that has been allowed and logged. */
void relayed_start(struct proxy *proxy, const struct query *query, const struct reply_path *path);

/* Drops the queries of one stream, or with NULL all. A client then asks again. */
void relayed_cancel(struct proxy *proxy, const struct flow *flow);

bool relayed_waits_for(const struct proxy *proxy, const struct flow *flow);
