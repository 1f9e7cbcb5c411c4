#include "proxy/ports/door.h"

#include "proxy/ports/passage.h"

#include <stdlib.h>

struct door {
    LIST_ENTRY(door) link;
    struct proxy *proxy;
    struct door_key key;
    struct listener listener;
};

static void on_accepted(struct listener *listener, int fd)
{
    const struct door *door = CONTAINER(listener, struct door, listener);
    passage_start(flow_new(door->proxy, fd), door->key);
}

void door_add(struct proxy *proxy, struct door_key key, int fd)
{
    struct door *door = xalloc(sizeof *door);
    *door =
        (struct door){.proxy = proxy, .key = key, .listener = {.fd = fd, .accepted = on_accepted}};
    LIST_INSERT_HEAD(&proxy->doors, door, link);
}

bool door_exists(const struct proxy *proxy, struct door_key key)
{
    const struct door *door;
    LIST_FOREACH (door, &proxy->doors, link)
        if (door->key.kind == key.kind && door->key.port == key.port)
            return true;
    return false;
}

static const struct port_rule *rule_for(const struct policy *policy, struct door_key key)
{
    if (key.kind == DOOR_INBOUND)
        return port_rule_find(policy->inbound, policy->inbound_count, key.port);
    if (key.kind == DOOR_HOST_PORT)
        return port_rule_find(policy->host_ports, policy->host_port_count, key.port);
    return NULL;
}

static void door_free(struct door *door)
{
    LIST_REMOVE(door, link);
    listener_stop(&door->listener);
    fd_close(&door->listener.fd);
    free(door);
}

void doors_settle(struct proxy *proxy)
{
    for (struct door *door = LIST_FIRST(&proxy->doors), *next; door; door = next) {
        next = LIST_NEXT(door, link);
        if (door->key.kind == DOOR_PUBLISHED || rule_for(proxy->policy, door->key))
            listener_start(&door->listener, proxy->base);
        else
            door_free(door);
    }
}

void doors_flush(const struct proxy *proxy)
{
    const struct door *door;
    LIST_FOREACH (door, &proxy->doors, link)
        listener_flush(&door->listener);
}

void doors_free(struct proxy *proxy)
{
    for (struct door *door = LIST_FIRST(&proxy->doors), *next; door; door = next) {
        next = LIST_NEXT(door, link);
        door_free(door);
    }
}

struct record door_decide(const struct proxy *proxy, enum door_kind kind,
                          const struct target *target)
{
    static const char *const vias[] = {
        [DOOR_INBOUND] = "inbound", [DOOR_PUBLISHED] = "publish", [DOOR_HOST_PORT] = "host_port"};
    const struct port_rule *rule = rule_for(proxy->policy, (struct door_key){kind, target->port});
    struct record record = {.via = vias[kind], .target = *target, .port_rule = rule};
    if (kind == DOOR_INBOUND)
        record.reason = policy_admit(proxy->policy, rule, &target->address);
    else if (kind == DOOR_PUBLISHED)
        record.reason = proxy->closed ? REASON_NOT_ADMITTED : REASON_ALLOWED;
    else
        record.reason = rule ? REASON_ALLOWED : REASON_LOOPBACK;
    return record;
}
