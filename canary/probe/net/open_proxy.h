/* The enforcer's stand-in for the controls: a proxy that refuses nothing. */
#pragma once

#include "base/net/address.h"
#include "base/reader.h"

struct open_proxy {
    /* Finds the address of a name, or of an address in any spelling. */
    bool (*resolve)(const void *context, const char *host, struct address *address);
    const void *context;
};

/* Serves one client, in HTTP or in SOCKS. */
void open_proxy_serve(const struct open_proxy *proxy, int client);

/* Where a proxy's client wants to go. These parsers are as lax as any real proxy's. */
struct proxy_request {
    enum {
        ASKS_FORWARD, /* the bytes that were read are for the server */
        ASKS_TUNNEL,
        ASKS_DATAGRAMS,
    } asks;
    char host[256]; /* with no brackets */
    uint16_t port;
};

MUST_CHECK bool proxy_request_http(struct proxy_request *request, const char *head);
MUST_CHECK bool proxy_request_socks4(struct proxy_request *request, struct reader *message);

/* The head of a datagram has the same shape. The reader is left at what follows. */
MUST_CHECK bool proxy_request_socks5(struct proxy_request *request, struct reader *message);
