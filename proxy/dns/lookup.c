#include "proxy/dns/lookup.h"

#include "base/map.h"
#include "base/message.h"
#include "proxy/context.h"
#include "proxy/dns/host_files.h"

#include <ares.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRY_MS = 1500,
    TRIES = 2,
    TTL_MAX = 3600,
    HOSTS_FILE_TTL = 5,
    FILES_WAIT_MS = 250,
    SERVERS_MAX = 8,
    DNS_PORT = 53
};

struct entry {
    struct lookups *lookups;
    STAILQ_ENTRY(entry) link; /* while it waits for the files */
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

    int supply, files[SUPPLY_FDS];
    struct event *giving_up; /* on newer files */
    STAILQ_HEAD(, entry) waiting;
    bool asked, servers_are_fixed;
    struct address servers[SERVERS_MAX]; /* as resolv.conf last had them */
    size_t server_count;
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

static void resolve_waiting(int fd, short what, void *context);

bool lookups_create(struct lookups **out, struct event_base *base, const struct upstream *upstream,
                    int supply, struct error *error)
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
    lookups->servers_are_fixed = upstream->resolver_count > 0;
    if (lookups->servers_are_fixed)
        set_servers(lookups->ares, upstream->resolvers, upstream->resolver_count);
    host_files_open(lookups->files);
    STAILQ_INIT(&lookups->waiting);
    lookups->supply = supply;
    lookups->giving_up = timer_new(base, resolve_waiting, lookups);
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
    event_free(lookups->giving_up);
    for (size_t i = 0; i < SUPPLY_FDS; i++)
        fd_close(&lookups->files[i]);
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
    struct entry *entry = context;
    struct found found = {0};
    int ttl = TTL_MAX;
    (void)timeouts;
    if (status == ARES_ECANCELLED) { /* by follow_resolv_conf */
        STAILQ_INSERT_TAIL(&entry->lookups->waiting, entry, link);
        return;
    }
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
    complete(entry, &found, ttl, ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status));
}

static void resolve(struct lookups *lookups, struct entry *entry)
{
    struct found found = {0};
    struct address listed[ANSWER_MAX];
    size_t count = host_files_find(lookups->files[SUPPLY_HOSTS], &entry->name, listed, ANSWER_MAX);
    for (size_t i = 0; i < count; i++)
        found_add(&found, listed[i]);
    if (count) {
        complete(entry, &found, HOSTS_FILE_TTL, NULL);
        return;
    }
    /* The final dot rules out search domains. Sorting would connect() to unvetted answers. */
    AUTO_FREE char *absolute = xformat("%s.", entry->name.text);
    struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC, .ai_flags = ARES_AI_NOSORT};
    ares_getaddrinfo(lookups->ares, absolute, NULL, &hints, on_result, entry);
    schedule(lookups);
}

/* A file with no server is taken to be half written. Queries in flight go to the new servers. */
static void follow_resolv_conf(struct lookups *lookups)
{
    struct address named[SERVERS_MAX];
    struct target servers[SERVERS_MAX];
    size_t count = host_files_servers(lookups->files[SUPPLY_RESOLV_CONF], named, SERVERS_MAX);
    bool same = count == lookups->server_count;
    for (size_t i = 0; i < count; i++) {
        same = same && address_equal(&named[i], &lookups->servers[i]);
        servers[i] = (struct target){.address = lookups->servers[i] = named[i], .port = DNS_PORT};
    }
    if (same || count == 0)
        return;
    lookups->server_count = count;
    ares_cancel(lookups->ares);
    set_servers(lookups->ares, servers, count);
}

static void resolve_waiting(int fd, short what, void *context)
{
    struct lookups *lookups = context;
    (void)fd, (void)what;
    if (!lookups->servers_are_fixed)
        follow_resolv_conf(lookups);
    for (struct entry *entry; (entry = STAILQ_FIRST(&lookups->waiting));) {
        STAILQ_REMOVE_HEAD(&lookups->waiting, link);
        /* A name whose dials were all abandoned or revoked meanwhile must not leave. */
        if (LIST_EMPTY(&entry->waiters))
            entry->pending = false;
        else
            resolve(lookups, entry);
    }
}

void lookups_take_files(struct lookups *lookups, int fds[SUPPLY_FDS])
{
    for (size_t i = 0; i < SUPPLY_FDS && fds[i] >= 0; i++) {
        fd_close(&lookups->files[i]);
        lookups->files[i] = fd_take(&fds[i]);
    }
    lookups->asked = false;
    event_del(lookups->giving_up);
    resolve_waiting(-1, 0, lookups);
}

/* The files may have been replaced. If no newer ones come, those that are open will do. */
static void wait_for_files(struct lookups *lookups, struct entry *entry)
{
    entry->pending = true;
    STAILQ_INSERT_TAIL(&lookups->waiting, entry, link);
    if (evtimer_pending(lookups->giving_up, NULL))
        return;
    bool is_late = lookups->asked;
    lookups->asked = is_late || message_send(lookups->supply, &(uint8_t){SUPPLY_FILES}, 1, NULL, 0);
    timer_set(lookups->giving_up, lookups->asked && !is_late ? FILES_WAIT_MS : 0);
}

void lookup_start(struct lookups *lookups, const struct name *name, struct lookup_waiter *waiter)
{
    struct entry *entry = map_get(&lookups->entries, name->text);
    if (!entry) {
        entry = xalloc(sizeof *entry);
        entry->lookups = lookups;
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
        wait_for_files(lookups, entry);
}

void lookup_cancel(struct lookup_waiter *waiter)
{
    if (waiter->waiting)
        LIST_REMOVE(waiter, link);
    waiter->waiting = false;
}
