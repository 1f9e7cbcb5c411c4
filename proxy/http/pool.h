/* Which connection to a server carries a request, and when one is opened. */
#pragma once

#include "proxy/http/exchange.h"

/*
 * A client has begun its handshake for an inspected host. If the pool has no connection there, and
 * the rule does not bound what the server learns, one is dialled early so that the two overlap.
 */
void pool_expect(struct flow *client);

/* Gives an allowed exchange to a connection, dialling one if none is free. */
void pool_submit(struct exchange *exchange);

/* Closes the connections that no other client has a use for. */
void pool_forget_client(const struct flow *client);
