/*
 * Plain HTTP by way of an upstream proxy that takes no CONNECT to the port: RFC 9112, section
 * 3.2.2. Its own replies then share a connection with the server's, and may quote our password.
 */
#pragma once

#include "base/buffer.h"
#include "base/net/head.h"
#include "netpolicy/upstream.h"

bool forwarding_can_carry(const struct head *request);
void forwarding_write_request(const struct upstream *upstream, const struct target *target,
                              const struct head *request, struct buffer *out);

/* Whether the response says that it is the upstream proxy's. */
bool forwarding_is_own_reply(const struct head *response);

/* Makes an error that could hold the password one with no body, and the connection's last. */
void forwarding_drop_body(const struct upstream *upstream, struct head *response);
