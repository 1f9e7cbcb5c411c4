/*
 * The stage for a connection that came through a door. One to the host's loopback is made here.
 * One into the sandbox needs a socket from the gateway, which the proxy has no power to enter, so
 * it asks its keeper: each byte sent on `sockets` is answered by a byte with a socket.
 */
#pragma once

#include "proxy/flow.h"

void passage_start(struct flow *flow, struct door_key key);

/* The event callback for the keeper's answers. Its context is the proxy. */
void passage_on_socket(int fd, short what, void *context);
