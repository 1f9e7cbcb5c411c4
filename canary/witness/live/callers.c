#include "canary/witness/live/callers.h"

#include "canary/witness/channel/messages.h"

enum {
    NETWORK_BYTES = 8,
    FLOOD_CONNECTIONS = 100 /* more attempts than a probe makes at once */
};

struct caller *caller_at(struct callers *callers, const struct address *address)
{
    struct address plain = address_unmap(address);
    uint64_t hash =
        hash_bytes(callers->seed, plain.bytes, size_min(address_size(&plain), NETWORK_BYTES));
    return &callers->all[(hash ^ hash >> 32) % CALLER_ENTRIES];
}

void callers_forget(struct callers *callers)
{
    for (size_t i = 0; i < CALLER_ENTRIES; i++)
        callers->all[i].known = false;
}

bool caller_yields_to(const struct caller *one, const struct caller *other)
{
    return one->known != other->known ? other->known : one->connections > other->connections;
}

bool caller_floods(const struct caller *caller)
{
    return !caller->known && caller->connections >= FLOOD_CONNECTIONS;
}

unsigned caller_loss(const struct caller *caller)
{
    if (caller_floods(caller))
        return 0;
    return caller->known ? LOSS_OF_RUN : LOSS_IN_CROWD;
}
