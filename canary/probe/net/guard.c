#include "canary/probe/net/guard.h"

#include "base/os/process.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>

enum {
    NS_PER_SECOND = 1000000000,
    BURST_NS = 10000000,   /* of turns that went unused, and may be made up for */
    SHORTEST_NS = 1000000, /* a shorter sleep would cost more than it spreads */
};

static struct {
    struct permit {
        struct cidr range;
        uint16_t port;
    } * permits;
    size_t count;
    int64_t interval_ns;
    _Atomic int64_t *next_turn; /* in memory that the processes share. NULL in the range */
} guard;

void guard_set_rate(uint32_t per_second)
{
    guard.interval_ns = NS_PER_SECOND / per_second;
}

void guard_start(void)
{
    guard.next_turn = memory_share(sizeof *guard.next_turn);
}

static bool is_permitted(const struct cidr *range, uint16_t port)
{
    for (const struct permit *permit = guard.permits; permit < guard.permits + guard.count;
         permit++)
        if (cidr_covers(&permit->range, range) && (!permit->port || permit->port == port))
            return true;
    return false;
}

bool guard_add(const struct cidr *range, uint16_t port)
{
    if (!guard.next_turn || is_permitted(range, port))
        return false;
    *APPEND(guard.permits, guard.count) = (struct permit){*range, port};
    return true;
}

static struct cidr range_of(const struct address *address)
{
    struct address plain = address_unmap(address);
    return cidr_single(&plain);
}

bool guard_add_address(const struct address *address, uint16_t port)
{
    struct cidr single = range_of(address);
    return address->family && guard_add(&single, port);
}

void guard_pace(void)
{
    struct timespec clock;
    if (!guard.next_turn)
        return;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    int64_t now = clock.tv_sec * NS_PER_SECOND + clock.tv_nsec;
    int64_t next = *guard.next_turn, turn;
    do
        turn = next < now - BURST_NS ? now - BURST_NS : next;
    while (!atomic_compare_exchange_weak(guard.next_turn, &next, turn + guard.interval_ns));

    struct timespec wait = {(turn - now) / NS_PER_SECOND, (turn - now) % NS_PER_SECOND};
    if (turn - now > SHORTEST_NS)
        nanosleep(&wait, NULL);
}

bool guard_admit(const struct address *address, uint16_t port)
{
    struct cidr single = range_of(address);
    if (guard.next_turn && !(address->family && is_permitted(&single, port))) {
        errno = ECANCELED;
        return false;
    }
    guard_pace();
    return true;
}
