#include "proxy/dns/lookup.h"

#include "base/map.h"
#include "proxy/context.h"

#include <ares.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRY_MS = 1500,
    TRIES = 2,
    TTL_MAX = 3600,
    HOSTS_FILE_TTL = 5
};

struct entry {
    struct name name;
    struct answer answer;
    int64_t expires;
    bool pending;
    LIST_HEAD(, lookup_waiter) waiters;
};

struct lookups {
    struct event_base *base;
    ares_channel ares;
    struct event *timer;
    struct event **sockets;
    size_t socket_count;
    struct map entries;
};

/* Addresses as they are found, before the families are interleaved. */
struct found {
    struct address addresses[FAMILIES][ANSWER_MAX / FAMILIES];
    size_t count[FAMILIES];
};

static void schedule(struct lookups *lookups)
{
    struct timeval delay;
    if (ares_timeout(lookups->ares, NULL, &delay))
        REQUIRE(evtimer_add(lookups->timer, &delay) == 0);
}

static void on_event(int fd, short what, void *context)
{
    struct lookups *lookups = context;
    ares_process_fd(lookups->ares, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    schedule(lookups);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    struct lookups *lookups = context;
    for (size_t i = 0; i < lookups->socket_count; i++) {
        if (event_get_fd(lookups->sockets[i]) == fd) {
            event_free(lookups->sockets[i]);
            lookups->sockets[i] = lookups->sockets[--lookups->socket_count];
            break;
        }
    }
    short what = (short)((readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    if (what) {
        struct event *event = watch_new(lookups->base, fd, what, on_event, lookups);
        *APPEND(lookups->sockets, lookups->socket_count) = event;
    }
}

static void set_servers(ares_channel ares, const struct target *servers, size_t count)
{
    AUTO_FREE struct ares_addr_port_node *nodes = xalloc(count * sizeof *nodes);
    for (size_t i = 0; i < count; i++) {
        nodes[i].next = i + 1 < count ? &nodes[i + 1] : NULL;
        nodes[i].family = servers[i].address.family;
        nodes[i].udp_port = nodes[i].tcp_port = servers[i].port;
        memcpy(&nodes[i].addr, servers[i].address.bytes, address_size(&servers[i].address));
    }
    REQUIRE(ares_set_servers_ports(ares, nodes) == ARES_SUCCESS);
}

bool lookups_create(struct lookups **out, struct event_base *base, const struct target *servers,
                    size_t count, struct error *error)
{
    struct lookups *lookups = xalloc(sizeof *lookups);
    char dns_only[] = "b";
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = TRY_MS,
                                   .tries = TRIES,
                                   .lookups = dns_only,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = lookups};
    int status =
        ares_init_options(&lookups->ares, &options,
                          ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS |
                              ARES_OPT_DOMAINS | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS) {
        free(lookups);
        return fail(error, "cannot set up the resolver: %s. Check /etc/resolv.conf",
                    ares_strerror(status));
    }
    if (count)
        set_servers(lookups->ares, servers, count);
    lookups->base = base;
    lookups->timer = timer_new(base, on_event, lookups);
    *out = lookups;
    return true;
}

void lookups_free(struct lookups *lookups)
{
    if (!lookups)
        return;
    ares_destroy(lookups->ares);
    while (lookups->socket_count)
        event_free(lookups->sockets[--lookups->socket_count]);
    event_free(lookups->timer);
    map_free(&lookups->entries, free);
    free(lookups->sockets);
    free(lookups);
}

static void found_add(struct found *found, struct address address)
{
    enum family family = family_of(&address);
    if (found->count[family] < COUNT(found->addresses[family]))
        found->addresses[family][found->count[family]++] = address;
}

static void complete(struct entry *entry, const struct found *found, int ttl, const char *failure)
{
    struct answer *answer = &entry->answer;
    *answer = (struct answer){.failure = failure};
    for (size_t i = 0; i < COUNT(found->addresses[0]); i++) {
        if (i < found->count[IPV6])
            answer->addresses[answer->count++] = found->addresses[IPV6][i];
        if (i < found->count[IPV4])
            answer->addresses[answer->count++] = found->addresses[IPV4][i];
    }
    entry->expires = answer->count && ttl > 0 ? clock_ms() + 1000L * ttl : 0;
    entry->pending = false;
    while (!LIST_EMPTY(&entry->waiters)) {
        struct lookup_waiter *waiter = LIST_FIRST(&entry->waiters);
        lookup_cancel(waiter);
        waiter->done(waiter, answer);
    }
}

static void on_result(void *context, int status, int timeouts, struct ares_addrinfo *result)
{
    struct found found = {0};
    int ttl = TTL_MAX;
    (void)timeouts;
    if (status == ARES_SUCCESS) {
        for (const struct ares_addrinfo_node *node = result->nodes; node; node = node->ai_next) {
            found_add(&found, address_from_socket(node->ai_addr, NULL));
            ttl = node->ai_ttl < ttl ? node->ai_ttl : ttl;
        }
        for (const struct ares_addrinfo_cname *alias = result->cnames; alias; alias = alias->next)
            ttl = alias->ttl < ttl ? alias->ttl : ttl;
    }
    if (result)
        ares_freeaddrinfo(result);
    complete(context, &found, ttl, ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status));
}

static void search_hosts_file(ares_channel ares, const char *name, int family, struct found *found)
{
    struct hostent *host = NULL;
    if (ares_gethostbyname_file(ares, name, family, &host) != ARES_SUCCESS)
        return;
    for (char **address = host->h_addr_list; *address; address++)
        found_add(found, address_from_bytes(host->h_addrtype, *address));
    ares_free_hostent(host);
}

static void resolve(struct lookups *lookups, struct entry *entry)
{
    struct found found = {0};
    search_hosts_file(lookups->ares, entry->name.text, AF_INET, &found);
    search_hosts_file(lookups->ares, entry->name.text, AF_INET6, &found);
    if (found.count[IPV4] || found.count[IPV6]) {
        complete(entry, &found, HOSTS_FILE_TTL, NULL);
        return;
    }
    /* The final dot rules out search domains. Sorting would connect() to unvetted answers. */
    AUTO_FREE char *absolute = xformat("%s.", entry->name.text);
    struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC, .ai_flags = ARES_AI_NOSORT};
    entry->pending = true;
    ares_getaddrinfo(lookups->ares, absolute, NULL, &hints, on_result, entry);
    schedule(lookups);
}

void lookup_start(struct lookups *lookups, const struct name *name, struct lookup_waiter *waiter)
{
    struct entry *entry = map_get(&lookups->entries, name->text);
    if (!entry) {
        entry = xalloc(sizeof *entry);
        entry->name = *name;
        map_put(&lookups->entries, entry->name.text, entry);
    }
    if (clock_ms() < entry->expires) {
        waiter->done(waiter, &entry->answer);
        return;
    }
    waiter->waiting = true;
    LIST_INSERT_HEAD(&entry->waiters, waiter, link);
    if (!entry->pending)
        resolve(lookups, entry);
}

void lookup_cancel(struct lookup_waiter *waiter)
{
    if (waiter->waiting)
        LIST_REMOVE(waiter, link);
    waiter->waiting = false;
}
