/* Accepts connections, and decides by their first bytes which of them deserve a thread. */
#include "canary/witness/live/service.h"

#include "base/os/events.h"
#include "netpolicy/kernel/listen.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    NEWCOMERS_MAX = 4096,
    CANDIDATES = 128,  /* of the oldest, for one to make room */
    SILENT_MS = 15000, /* longer than any probe pauses */
    ACCEPTS_IN_TURN = 256,
    FIRST_BYTES = 4096
};

/* A connection that has said nothing yet. */
struct newcomer {
    TAILQ_ENTRY(newcomer) link;
    struct witness_service *service;
    struct event *event;
    struct caller *caller;
    struct sighting sighting;
    int fd;
    bool for_channel;
};

struct live_listener {
    struct witness_service *service;
    int fd;
    struct event *next_turn;
};

/* With a reset, so that a sweep leaves nothing in the kernel. */
static void hang_up(int *fd)
{
    if (*fd >= 0)
        setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    fd_close(fd);
}

static void dismiss(struct newcomer *newcomer)
{
    struct witness_service *service = newcomer->service;
    TAILQ_REMOVE(&service->newcomers, newcomer, link);
    service->newcomer_count--;
    newcomer->caller->connections--;
    watch_free(&newcomer->event);
    hang_up(&newcomer->fd);
    free(newcomer);
}

static void make_room(struct witness_service *service)
{
    struct newcomer *chosen = TAILQ_FIRST(&service->newcomers), *next = chosen;
    size_t strangers = 0;
    for (size_t i = 0; i < service->newcomer_count && strangers < CANDIDATES; i++) {
        struct newcomer *candidate = next;
        next = TAILQ_NEXT(candidate, link);
        if (caller_yields_to(candidate->caller, chosen->caller))
            chosen = candidate;
        strangers += !candidate->caller->known;
    }
    runs_note_loss(&service->runs, caller_loss(chosen->caller));
    dismiss(chosen);
}

static void hand_over(struct newcomer *newcomer, void (*serve)(struct connection *conn),
                      enum relation relation)
{
    struct witness_service *service = newcomer->service;
    watch_free(&newcomer->event);
    pool_serve(service->pool,
               (struct connection){&service->server, fd_take(&newcomer->fd),
                                   .sighting = newcomer->sighting, .serve = serve},
               newcomer->caller, relation);
}

static void hear(struct newcomer *newcomer, const uint8_t *first, size_t size)
{
    struct witness_service *service = newcomer->service;
    const char *identity = service->settings->secret.identity.text;
    if (newcomer->for_channel && memmem(first, size, identity, strlen(identity))) {
        hand_over(newcomer, service_serve_channel, RELATION_MARKER);
        return;
    }

    enum relation relation = runs_scan(&service->runs, &newcomer->sighting, first, size, NULL);
    if (relation == RELATION_MARKER)
        newcomer->caller->known = true;
    bool of_sweep = relation == RELATION_MARKER && size == TOKEN_LENGTH;
    bool for_zone = service->runs.zone.text[0] && newcomer->sighting.at.port == DNS_PORT;
    if (!of_sweep && !newcomer->for_channel)
        hand_over(newcomer, for_zone ? name_server_serve : connection_serve, relation);
}

/* False if it is still silent. */
static bool attend(struct newcomer *newcomer)
{
    uint8_t first[FIRST_BYTES];
    ssize_t size = recv(newcomer->fd, first, sizeof first, MSG_PEEK | MSG_DONTWAIT);
    if (size > 0)
        hear(newcomer, first, (size_t)size);
    return size >= 0 || errno != EAGAIN;
}

static void on_newcomer(int fd, short what, void *newcomer)
{
    (void)fd, (void)what;
    attend(newcomer);
    dismiss(newcomer);
}

static void welcome(struct witness_service *service, int fd, const struct sockaddr *peer,
                    bool for_channel)
{
    struct newcomer *newcomer = xalloc(sizeof *newcomer);
    struct endpoint *at = &newcomer->sighting.at;
    *newcomer = (struct newcomer){.service = service, .fd = fd, .for_channel = for_channel};
    newcomer->sighting.site = service->runs.zone.text[0] ? SITE_FRONT : SITE_STRANGER;
    struct address from = address_from_socket(peer, &at->source_port);
    newcomer->caller = caller_at(service->callers, &from);
    newcomer->caller->connections++;
    at->protocol = IPPROTO_TCP;
    TAILQ_INSERT_TAIL(&service->newcomers, newcomer, link);
    service->newcomer_count++;

    if (!connection_destination(fd, &at->address, &at->port) || attend(newcomer)) {
        dismiss(newcomer);
        return;
    }
    newcomer->event = watch_new(service->events, fd, EV_READ, on_newcomer, newcomer);
    timer_set(newcomer->event, SILENT_MS);
    if (service->newcomer_count > NEWCOMERS_MAX)
        make_room(service);
}

/* It is told only of changes, since the catch-all is always ready while it is not listening. */
static void on_listener(int ready, short what, void *context)
{
    struct live_listener *listener = context;
    struct witness_service *service = listener->service;
    int fd = listener->fd;
    (void)ready, (void)what;
    for (int i = 0; i < ACCEPTS_IN_TURN; i++) {
        union socket_address peer;
        int client = accept4(fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_CLOEXEC);
        if (client >= 0)
            welcome(service, client, &peer.any, fd != service->catch_all);
        else if (errno == EMFILE && service->newcomer_count)
            make_room(service);
        else if (errno != ECONNABORTED)
            return;
    }

    /* Its turn comes again once the others have had theirs. */
    timer_set(listener->next_turn, 0);
}

static void watch_listener(struct witness_service *service, int fd)
{
    struct live_listener *listener = xalloc(sizeof *listener);
    *listener =
        (struct live_listener){service, fd, timer_new(service->events, on_listener, listener)};
    watch_new(service->events, fd, EV_READ | EV_ET, on_listener, listener);
}

bool listeners_start(struct witness_service *service, struct error *error)
{
    const struct service_settings *settings = service->settings;
    struct address addresses[LISTEN_MAX] = {settings->only[0], settings->only[1]};
    TAILQ_INIT(&service->newcomers);
    watch_listener(service, service->catch_all);
    if (!addresses[0].family && !addresses[1].family)
        addresses[0] = address_of("::");
    for (size_t i = 0; i < LISTEN_MAX; i++) {
        int fd;
        if (!addresses[i].family)
            continue;
        if (!listen_at(&addresses[i], settings->port, &fd, error))
            return false;
        watch_listener(service, fd);
    }
    return true;
}
