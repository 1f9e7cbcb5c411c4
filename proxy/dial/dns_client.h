/* c-ares on the event loop: it asks the host's resolvers, and keeps nothing. For lookup.c alone. */
#pragma once

#include "base/error.h"
#include "base/net/target.h"
#include "base/reader.h"

#include <event2/event.h>

struct dns_client;

struct dns_result {
    const struct address *addresses;
    size_t count;
    int ttl;
    struct reader records; /* as dns_records_read gives them */
    const char *failure;   /* why there are no addresses, or no answer about records */
    bool no_such_name;
    bool cancelled; /* the question is to be asked again */
};

typedef void dns_client_done(void *context, const struct dns_result *result);

/* It starts with the servers and the options of /etc/resolv.conf. */
MUST_CHECK bool dns_client_create(struct dns_client **dns_client, struct event_base *base,
                                  dns_client_done *done, struct error *error);
void dns_client_free(struct dns_client *dns_client);

/* Calls off the questions in flight. */
void dns_client_set_servers(struct dns_client *dns_client, const struct target *servers,
                            size_t count);

/* `type` is DNS_SRV, DNS_TXT, or 0 for both families. It may call `done` before it returns. */
void dns_client_ask(struct dns_client *dns_client, const struct name *name, uint16_t type,
                    void *context);
