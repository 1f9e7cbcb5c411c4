#include "proxy/dial/dns_client.h"

#include "base/os/events.h"
#include "proxy/dial/dns_records.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRY_MS = 1500,
    TRIES = 2
};

struct dns_client {
    struct event_base *base;
    dns_client_done *done;
    ares_channel ares;
    struct event *timer;
    struct event **sockets;
    size_t socket_count;
};

struct question {
    dns_client_done *done;
    void *context;
    uint16_t type;
};

static void schedule(struct dns_client *dns_client)
{
    struct timeval delay;
    if (ares_timeout(dns_client->ares, NULL, &delay))
        REQUIRE(evtimer_add(dns_client->timer, &delay) == 0);
}

static void on_event(int fd, short what, void *context)
{
    struct dns_client *dns_client = context;
    ares_process_fd(dns_client->ares, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    schedule(dns_client);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    struct dns_client *dns_client = context;
    for (size_t i = 0; i < dns_client->socket_count; i++) {
        if (event_get_fd(dns_client->sockets[i]) == fd) {
            event_free(dns_client->sockets[i]);
            dns_client->sockets[i] = dns_client->sockets[--dns_client->socket_count];
            break;
        }
    }
    short what = (short)((readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    if (what) {
        struct event *event = watch_new(dns_client->base, fd, what, on_event, dns_client);
        *APPEND(dns_client->sockets, dns_client->socket_count) = event;
    }
}

bool dns_client_create(struct dns_client **out, struct event_base *base, dns_client_done *done,
                       struct error *error)
{
    struct dns_client *dns_client = xalloc(sizeof *dns_client);
    char dns_only[] = "b";
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = TRY_MS,
                                   .tries = TRIES,
                                   .lookups = dns_only,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = dns_client};
    int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
                ARES_OPT_DOMAINS | ARES_OPT_SOCK_STATE_CB;
#ifdef ARES_OPT_QUERY_CACHE
    given |= ARES_OPT_QUERY_CACHE; /* with no lifetime, which turns it off: lookup.c is the cache */
#endif
    int status = ares_init_options(&dns_client->ares, &options, given);
    if (status != ARES_SUCCESS) {
        free(dns_client);
        return fail(error, "cannot set up the resolver: %s. Check /etc/resolv.conf",
                    ares_strerror(status));
    }
    dns_client->base = base;
    dns_client->done = done;
    dns_client->timer = timer_new(base, on_event, dns_client);
    *out = dns_client;
    return true;
}

void dns_client_free(struct dns_client *dns_client)
{
    ares_destroy(dns_client->ares);
    while (dns_client->socket_count)
        event_free(dns_client->sockets[--dns_client->socket_count]);
    event_free(dns_client->timer);
    free(dns_client->sockets);
    free(dns_client);
}

void dns_client_set_servers(struct dns_client *dns_client, const struct target *servers,
                            size_t count)
{
    AUTO_FREE struct ares_addr_port_node *nodes = xalloc(count * sizeof *nodes);
    for (size_t i = 0; i < count; i++) {
        nodes[i].next = i + 1 < count ? &nodes[i + 1] : NULL;
        nodes[i].family = servers[i].address.family;
        nodes[i].udp_port = nodes[i].tcp_port = servers[i].port;
        memcpy(&nodes[i].addr, servers[i].address.bytes, address_size(&servers[i].address));
    }
    ares_cancel(dns_client->ares);
    REQUIRE(ares_set_servers_ports(dns_client->ares, nodes) == ARES_SUCCESS);
}

static void on_result(void *context, int status, int timeouts, struct ares_addrinfo *result)
{
    AUTO_FREE struct question *question = context;
    AUTO_FREE struct address *addresses = NULL;
    size_t count = 0;
    int ttl = INT_MAX;
    (void)timeouts;
    if (status == ARES_SUCCESS) {
        for (const struct ares_addrinfo_node *node = result->nodes; node; node = node->ai_next) {
            *APPEND(addresses, count) = address_from_socket(node->ai_addr, NULL);
            ttl = node->ai_ttl < ttl ? node->ai_ttl : ttl;
        }
        for (const struct ares_addrinfo_cname *alias = result->cnames; alias; alias = alias->next)
            ttl = alias->ttl < ttl ? alias->ttl : ttl;
    }
    if (result)
        ares_freeaddrinfo(result);
    const char *failure = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    question->done(question->context,
                   &(struct dns_result){addresses, count, ttl, .failure = failure,
                                        .cancelled = status == ARES_ECANCELLED});
}

static void on_records(void *context, int status, int timeouts, uint8_t *answer, int size)
{
    AUTO_FREE struct question *question = context;
    AUTO_BUFFER struct buffer records = {0};
    (void)timeouts;
    if (status == ARES_SUCCESS && !dns_records_read(question->type, answer, size, &records))
        status = ARES_EBADRESP;
    bool answered = status == ARES_SUCCESS || status == ARES_ENODATA || status == ARES_ENOTFOUND;
    question->done(question->context,
                   &(struct dns_result){.records = reader_over(records.data, records.length),
                                        .failure = answered ? NULL : ares_strerror(status),
                                        .no_such_name = status == ARES_ENOTFOUND,
                                        .cancelled = status == ARES_ECANCELLED});
}

void dns_client_ask(struct dns_client *dns_client, const struct name *name, uint16_t type,
                    void *context)
{
    /* The final dot rules out search domains. Sorting would connect() to unvetted answers. */
    AUTO_FREE char *absolute = xformat("%s.", name->text);
    struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC, .ai_flags = ARES_AI_NOSORT};
    struct question *question = xalloc(sizeof *question);
    *question = (struct question){dns_client->done, context, type};
    if (type)
        ares_query(dns_client->ares, absolute, ns_c_in, type, on_records, question);
    else
        ares_getaddrinfo(dns_client->ares, absolute, NULL, &hints, on_result, question);
    schedule(dns_client);
}
