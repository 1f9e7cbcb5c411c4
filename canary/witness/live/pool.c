/*
 * The threads that serve connections. Those with a run's marker, those that name the zone and all
 * others each have room of their own. When one of those is full, strangers' connections go first.
 */
#include "canary/witness/live/service.h"

#include <semaphore.h>
#include <unistd.h>

enum {
    ROOM_NONE = 128,
    ROOM_ZONE = 256,
    ROOM_MARKER = 1024,
    ENDING_MAX = 32,
    SLOTS = ROOM_NONE + ROOM_ZONE + ROOM_MARKER + 2 * ENDING_MAX,
    STACK_SIZE = 256 << 10,
    IDLE_MS = 30000
};

/* One probe sends 70 kB before it names anything. */
static const struct {
    size_t connections, bytes; /* at once; and of each */
} limits[RELATIONS] = {{ROOM_NONE, 96 << 10}, {ROOM_ZONE, 4 << 20}, {ROOM_MARKER, 64 << 20}};

struct slot {
    struct connection conn;
    struct pool *pool;
    sem_t work;
    bool busy, ending;
    enum relation relation;
    struct caller *caller;
    uint64_t number; /* in the order of arrival */
    size_t bytes;
};

struct pool {
    struct witness_service *service;
    pthread_mutex_t lock;
    uint64_t arrivals;
    size_t used; /* no later slot has a thread */
    struct slot slots[SLOTS];
};

struct pool *pool_new(struct witness_service *service)
{
    struct pool *pool = xalloc(sizeof *pool);
    pool->service = service;
    REQUIRE(pthread_mutex_init(&pool->lock, NULL) == 0);
    return pool;
}

static void *work(void *context)
{
    struct slot *slot = context;
    for (;;) {
        if (sem_wait(&slot->work) < 0)
            continue;
        socket_set_timeout(slot->conn.fd, IDLE_MS);
        slot->conn.serve(&slot->conn);
        connection_finish(&slot->conn);

        pthread_mutex_lock(&slot->pool->lock);
        fd_close(&slot->conn.fd);
        slot->caller->connections--;
        slot->busy = false;
        pthread_mutex_unlock(&slot->pool->lock);
    }
    return NULL;
}

static bool start_thread(struct slot *slot)
{
    pthread_attr_t attributes;
    pthread_t thread;
    REQUIRE(sem_init(&slot->work, 0, 0) == 0 && pthread_attr_init(&attributes) == 0 &&
            pthread_attr_setstacksize(&attributes, STACK_SIZE) == 0);
    bool started = pthread_create(&thread, &attributes, work, slot) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void end(struct slot *slot)
{
    slot->ending = true;
    shutdown(slot->conn.fd, SHUT_RDWR);
}

static bool goes_before(const struct slot *slot, const struct slot *other)
{
    return caller_yields_to(slot->caller, other->caller) ||
           (!caller_yields_to(other->caller, slot->caller) && slot->number < other->number);
}

/* The connection that would have to end for another of its kind to start, or NULL. */
static struct slot *in_the_way(struct pool *pool, enum relation relation)
{
    struct slot *first = NULL;
    size_t count = 0;
    for (struct slot *slot = pool->slots; slot < pool->slots + pool->used; slot++) {
        if (!slot->busy || slot->ending || slot->relation != relation)
            continue;
        count++;
        if (!first || goes_before(slot, first))
            first = slot;
    }
    return count >= limits[relation].connections ? first : NULL;
}

static struct slot *free_slot(struct pool *pool)
{
    struct slot *slot = pool->slots;
    while (slot < pool->slots + pool->used && slot->busy)
        slot++;
    if (slot < pool->slots + pool->used)
        return slot;
    if (pool->used == SLOTS)
        return NULL;
    slot->pool = pool;
    if (!start_thread(slot))
        return NULL;
    pool->used++;
    return slot;
}

/* Strangers get no new thread while those of the ones that were ended are still on their way. */
static bool has_too_many_ending(const struct pool *pool, const struct caller *caller)
{
    size_t ending = 0;
    for (size_t i = 0; i < pool->used; i++)
        ending += pool->slots[i].busy && pool->slots[i].ending;
    return ending >= (caller_floods(caller) ? ENDING_MAX / 2 : ENDING_MAX);
}

void pool_serve(struct pool *pool, struct connection conn, struct caller *caller,
                enum relation relation)
{
    pthread_mutex_lock(&pool->lock);
    struct slot *earlier = in_the_way(pool, relation);
    bool refused =
        earlier && (relation == RELATION_MARKER || (earlier->caller->known && !caller->known) ||
                    (!caller->known && has_too_many_ending(pool, caller)));
    struct slot *slot = refused ? NULL : free_slot(pool);
    const struct caller *loser = !slot ? caller : earlier ? earlier->caller : NULL;
    unsigned lost = loser ? caller_loss(loser) : 0;
    if (earlier && slot)
        end(earlier);
    if (slot) {
        slot->conn = conn;
        slot->busy = true;
        slot->ending = false;
        slot->relation = relation;
        slot->caller = caller;
        slot->number = pool->arrivals++;
        slot->bytes = 0;
        caller->connections++;
        sem_post(&slot->work);
    } else {
        close(conn.fd);
    }
    pthread_mutex_unlock(&pool->lock);
    runs_note_loss(&pool->service->runs, lost);
}

struct caller *pool_caller_of(struct connection *conn)
{
    return CONTAINER(conn, struct slot, conn)->caller;
}

void pool_account(struct connection *conn, enum relation relation, size_t size)
{
    struct slot *slot = CONTAINER(conn, struct slot, conn);
    pthread_mutex_lock(&slot->pool->lock);
    if (relation == RELATION_MARKER)
        slot->caller->known = true;
    if (relation > slot->relation && !in_the_way(slot->pool, relation))
        slot->relation = relation;
    slot->bytes += size;
    if (slot->bytes > limits[slot->relation].bytes)
        end(slot);
    pthread_mutex_unlock(&slot->pool->lock);
}
