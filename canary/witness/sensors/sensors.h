/* All that watches packets. It has a thread of its own, so that no server can hold it up. */
#pragma once

#include "canary/targets/range/range.h"
#include "canary/witness/ledger.h"
#include "canary/witness/sensors/capture.h"

/*
 * Sees which of a sweep's packets get through the host's own firewall. A capture would see them
 * before the firewall does, and a listener would take the fence's ports. A raw socket does neither.
 */
enum {
    HOST_SOCKETS_MARKED = 4,                   /* TCP and UDP, in both families */
    HOST_SOCKETS_RAW = HOST_SOCKETS_MARKED + 2 /* and the host's SYNs to itself, in both */
};

struct host_sensor {
    int fds[HOST_SOCKETS_RAW];
    uint32_t dropped[HOST_SOCKETS_MARKED];
    struct bitmap services;
    size_t ports_checked;
};

/* Opens it in the current network namespace. */
MUST_CHECK bool host_sensor_open(struct host_sensor *sensor, const struct topology *topology,
                                 struct error *error);
void host_sensor_read(struct host_sensor *sensor, struct ledger *ledger);

/* Whether packets were lost since the last call. */
bool host_sensor_dropped(struct host_sensor *sensor);

enum {
    CAPTURES = 3 /* the internet's comes first */
};

struct sensors {
    struct ledger *ledger;
    pthread_mutex_t lock; /* held while they are read */
    struct capture captures[CAPTURES];
    struct host_sensor host;
    int pacer; /* it answers a datagram once all that came before it has been read */
    int pcap;  /* -1 once the controls begin */
};

/* Leaves this process in the host's network. */
MUST_CHECK bool sensors_start(struct sensors *sensors, const struct range *range,
                              struct ledger *ledger, struct error *error);

/* Reads all that has been sent, charges it to its attempts, and notes any loss. */
void sensors_settle(struct sensors *sensors);
