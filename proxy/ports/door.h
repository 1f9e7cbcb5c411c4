/* A door is a listening socket that relays one port between the host and the sandbox. */
#pragma once

#include "proxy/audit/record.h"

enum __attribute__((packed)) door_kind {
    DOOR_NONE,
    DOOR_INBOUND,   /* on the host, for the policy's `inbound` */
    DOOR_PUBLISHED, /* on the host, for --publish */
    DOOR_HOST_PORT, /* in the sandbox, for the policy's `host_port` */
};

struct door_key {
    enum door_kind kind;
    uint16_t port; /* that it leads to */
};

struct proxy;

/* Takes the socket. It accepts nothing until doors_settle. */
void door_add(struct proxy *proxy, struct door_key key, int fd);
bool door_exists(const struct proxy *proxy, struct door_key key);

/* Serves the doors that the policy in force names, and the published ones. Closes the others. */
void doors_settle(struct proxy *proxy);

/* Resets the connections that wait at any door. */
void doors_flush(const struct proxy *proxy);
void doors_free(struct proxy *proxy);

/*
 * The decision on a connection. `target` is the door's port, with the address outside the sandbox.
 */
struct record door_decide(const struct proxy *proxy, enum door_kind kind,
                          const struct target *target);
