/* Relayed ports: their listeners, and the connections that come through them. */
#pragma once

#include "proxy/flow/flow.h"
#include "proxy/state/context.h"

/* Takes the socket. It accepts nothing until port_listeners_settle. */
void port_listener_add(struct proxy *proxy, struct port_key key, int fd);
bool port_listener_exists(const struct proxy *proxy, struct port_key key);

/* Serves the ports that the policy in force names, and the published ones. Closes the others. */
void port_listeners_settle(struct proxy *proxy);

/* Resets the connections that wait at any of them. */
void port_listeners_flush(const struct proxy *proxy);
void port_listeners_free(struct proxy *proxy);

/*
 * The stage for a connection that came through a listener. One to the host's loopback is made here.
 * One into the sandbox needs a socket from the gateway, which the proxy has no power to enter, so
 * it asks its monitor.
 */
void forward_start(struct flow *flow, struct port_key key);

/* Takes the monitor's answer, which is -1 if it had no socket to give. */
void forward_take_socket(struct proxy *proxy, bool inner, int fd);
