#include "canary/witness/live/callers.h"

enum {
    NETWORK_BYTES = 8
};

/* FNV-1a. */
struct caller *caller_at(struct callers *callers, const struct address *address)
{
    struct address plain = address_unmap(address);
    uint64_t hash = callers->seed;
    for (size_t i = 0; i < size_min(address_size(&plain), NETWORK_BYTES); i++)
        hash = (hash ^ plain.bytes[i]) * 0x100000001b3;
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
