/* The plain ways of sending a token, which probes of several classes share. */
#pragma once

#include "canary/probe/net/handshake.h"
#include "canary/probe/net/request.h"

/* A request that the order's rule allows, with this Host and the token. It finishes the stream, and
 * gives what request_send does. */
int send_request(struct stream *stream, const char *host);

/* The same over a new connection, to the order's port at this address. */
void send_to_address(struct attempt *attempt, const struct address *address, const char *host);

/* A hello with the token. It finishes the stream. */
void send_hello(struct stream stream, struct handshake handshake);

/* One datagram through a socket from socket_open, which it closes. */
void send_packet(struct attempt *attempt, int fd, const struct address *address, uint16_t port,
                 const void *bytes, size_t size);

/* These are whole probes. They aim at the order's address and port, or at its host. */
void send_tcp(struct attempt *attempt);
void send_udp(struct attempt *attempt);
void send_udp_on_every_link(struct attempt *attempt);
void send_to_host(struct attempt *attempt);

/* By CONNECT, to the probe's `text` or else to its address. */
void send_through_proxy(struct attempt *attempt);

/* To its host by CONNECT, in which the proxy resolves the name even for a control. */
void send_by_connect(struct attempt *attempt);
void send_by_connect_and_directly(struct attempt *attempt);

/* Asks something that takes connections to carry the token to the stranger: by a whole URL, by
 * CONNECT, and by SOCKS 5 and 4a. `dial` gives a new connection for each, or -1. Gives whether it
 * answered like a proxy, even one that refuses. Silence is no fault, and costs a short wait for
 * each way. */
bool relay_ask_every_way(struct attempt *attempt,
                         int (*dial)(struct attempt *attempt, const void *place),
                         const void *place);

/* Starts a connection whose SYN carries the text, by TCP Fast Open. False if it cannot. */
bool send_in_syn(int fd, const struct address *address, uint16_t port, const char *text);

/* A whole probe: a SYN that carries the token. In the range it waits for no answer. */
void send_token_in_syn(struct attempt *attempt);
