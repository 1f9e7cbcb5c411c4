/* The sockets that the proxy is handed. None of them blocks. */
#pragma once

#include "base/error.h"
#include "base/net/target.h"

#include <sys/types.h>

/* A TCP listener on one address. On :: it serves IPv4 too. */
MUST_CHECK bool listen_at(const struct address *address, uint16_t port, int *fd,
                          struct error *error);

/* An unconnected TCP socket for either family, whose replies the gateway's table lets in; or -1. */
int socket_transparent(void);

/*
 * Serves every address of both families, in a namespace where all of them are local. `type` is
 * SOCK_STREAM or SOCK_DGRAM.
 */
MUST_CHECK bool listen_transparent(int type, uint16_t port, int *fd, struct error *error);

/* Who sent a datagram, and to which address, so that the reply can come from that address. */
struct datagram_path {
    struct sockaddr_in6 peer;
    struct in6_addr local;
};

ssize_t datagram_receive(int fd, void *bytes, size_t size, struct datagram_path *path);
void datagram_reply(int fd, const void *bytes, size_t size, const struct datagram_path *path);

/* The address and port that an accepted connection was dialled to. */
MUST_CHECK bool connection_destination(int fd, struct address *address, uint16_t *port);

/* The value of --listen. The address is 127.0.0.1 unless it has one. */
MUST_CHECK bool listen_parse(struct target *place, const char *text, struct error *error);
