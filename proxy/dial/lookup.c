#include "proxy/dial/lookup.h"

#include "base/map.h"
#include "base/os/events.h"
#include "base/text.h"
#include "proxy/dial/dns_client.h"

#include <stdlib.h>

enum {
    TTL_MAX = 3600,
    HOSTS_FILE_TTL = 5,
    FILES_WAIT_MS = 250,
    SERVERS_MAX = 8,
    KEY_SIZE = sizeof "65535 " + NAME_MAX_LENGTH
};

struct entry {
    struct lookups *lookups;
    STAILQ_ENTRY(entry) link; /* while it waits for the files */
    struct name name;
    uint16_t type;
    char key[KEY_SIZE];
    struct answer answer;
    int64_t expires;
    bool pending;
    LIST_HEAD(, lookup_waiter) waiters;
};

struct lookups {
    struct dns_client *dns_client;
    struct map entries;

    int monitor, files[HOST_FILES];
    struct event *giving_up; /* on newer files */
    STAILQ_HEAD(, entry) waiting;
    bool asked, servers_are_fixed;
    struct address servers[SERVERS_MAX]; /* as resolv.conf last had them */
    size_t server_count;
};

/* The families take turns, and each has half of the places. */
static void fill(struct answer *answer, const struct address *addresses, size_t count)
{
    static const enum family turns[] = {IPV6, IPV4};
    size_t next[FAMILIES] = {0};
    for (size_t place = 0; place < ANSWER_MAX; place++) {
        enum family family = turns[place % FAMILIES];
        while (next[family] < count && family_of(&addresses[next[family]]) != family)
            next[family]++;
        if (next[family] < count)
            answer->addresses[answer->count++] = addresses[next[family]++];
    }
}

static void complete(void *context, const struct dns_result *result)
{
    struct entry *entry = context;
    int ttl = result->count ? result->ttl : 0;
    if (result->cancelled) {
        STAILQ_INSERT_TAIL(&entry->lookups->waiting, entry, link);
        return;
    }
    entry->answer = (struct answer){.failure = result->failure,
                                    .records = result->records,
                                    .no_such_name = result->no_such_name};
    fill(&entry->answer, result->addresses, result->count);
    entry->expires = ttl > 0 ? clock_ms() + 1000L * (ttl < TTL_MAX ? ttl : TTL_MAX) : 0;
    entry->pending = false;
    while (!LIST_EMPTY(&entry->waiters)) {
        struct lookup_waiter *waiter = LIST_FIRST(&entry->waiters);
        lookup_cancel(waiter);
        waiter->done(waiter, &entry->answer);
    }
}

static void resolve(struct lookups *lookups, struct entry *entry)
{
    struct address listed[ANSWER_MAX];
    size_t count =
        entry->type ? 0
                    : host_files_find(lookups->files[SLOT_HOSTS], &entry->name, listed, ANSWER_MAX);
    if (count)
        complete(entry, &(struct dns_result){listed, count, .ttl = HOSTS_FILE_TTL});
    else
        dns_client_ask(lookups->dns_client, &entry->name, entry->type, entry);
}

/* A file with no server is taken to be half written. Queries in flight go to the new servers. */
static void follow_resolv_conf(struct lookups *lookups)
{
    struct address named[SERVERS_MAX];
    struct target servers[SERVERS_MAX];
    size_t count = host_files_servers(lookups->files[SLOT_RESOLV_CONF], named, SERVERS_MAX);
    bool same = count == lookups->server_count;
    for (size_t i = 0; i < count; i++) {
        same = same && address_equal(&named[i], &lookups->servers[i]);
        servers[i] = (struct target){.address = lookups->servers[i] = named[i], .port = DNS_PORT};
    }
    if (same || count == 0)
        return;
    lookups->server_count = count;
    dns_client_set_servers(lookups->dns_client, servers, count);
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

bool lookups_create(struct lookups **out, struct event_base *base, const struct upstream *upstream,
                    int monitor, struct error *error)
{
    struct dns_client *dns_client;
    if (!dns_client_create(&dns_client, base, complete, error))
        return false;
    struct lookups *lookups = *out = xalloc(sizeof *lookups);
    lookups->dns_client = dns_client;
    lookups->servers_are_fixed = upstream->resolver_count > 0;
    if (lookups->servers_are_fixed)
        dns_client_set_servers(dns_client, upstream->resolvers, upstream->resolver_count);
    control_open_host_files(lookups->files);
    STAILQ_INIT(&lookups->waiting);
    lookups->monitor = monitor;
    lookups->giving_up = timer_new(base, resolve_waiting, lookups);
    return true;
}

void lookups_free(struct lookups *lookups)
{
    if (!lookups)
        return;
    dns_client_free(lookups->dns_client);
    event_free(lookups->giving_up);
    for (size_t i = 0; i < HOST_FILES; i++)
        fd_close(&lookups->files[i]);
    map_free(&lookups->entries, free);
    free(lookups);
}

void lookups_take_files(struct lookups *lookups, int fds[HOST_FILES])
{
    for (size_t i = 0; i < HOST_FILES && fds[i] >= 0; i++) {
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
    lookups->asked = is_late || control_notify(lookups->monitor, CONTROL_GET_HOST_FILES);
    timer_set(lookups->giving_up, lookups->asked && !is_late ? FILES_WAIT_MS : 0);
}

void lookup_start(struct lookups *lookups, const struct name *name, uint16_t type,
                  struct lookup_waiter *waiter)
{
    char key[KEY_SIZE];
    text_format(key, sizeof key, "%u %s", type, name->text);
    struct entry *entry = map_get(&lookups->entries, key);
    if (!entry) {
        entry = xalloc(sizeof *entry);
        *entry = (struct entry){lookups, .name = *name, .type = type};
        text_copy(entry->key, sizeof entry->key, key);
        map_put(&lookups->entries, entry->key, entry);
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
