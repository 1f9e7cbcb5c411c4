/*
 * One connection through the upstream proxy, by CONNECT: RFC 9110, section 9.3.6.
 */
#pragma once

#include "proxy/state/context.h"

/*
 * `fd` is the connection, with nothing read beyond the upstream proxy's answer. Or it is -1, and
 * `failure` says why, and `status` is that of a refusal or 0. The tunnel is gone by then.
 */
typedef void upstream_tunnel_done(void *context, int fd, const char *failure, int status);

/*
 * `done` is called once, and never from inside upstream_tunnel_start. With no target, the
 * connection is to the upstream proxy itself.
 */
struct upstream_tunnel *upstream_tunnel_start(struct proxy *proxy, const struct target *target,
                                              upstream_tunnel_done *done, void *context);

/* Appends the line of Proxy-Authorization, if there is a password. */
void upstream_write_login(const struct upstream *upstream, struct buffer *out);

/* Abandons *tunnel unless it is NULL, and clears it. */
void upstream_tunnel_cancel(struct upstream_tunnel **tunnel);
