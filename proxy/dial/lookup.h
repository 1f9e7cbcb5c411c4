/*
 * Real addresses for allowed names, from the host's hosts file and resolvers, cached by TTL.
 * A lookup carries its name to the outside, so only dial/ and dns/relayed.c may start one.
 */
#pragma once

#include "base/error.h"
#include "base/net/target.h"
#include "base/reader.h"
#include "control/bodies.h"
#include "netpolicy/upstream.h"

#include <event2/event.h>
#include <sys/queue.h>

enum {
    ANSWER_MAX = 16
};

struct answer {
    struct address addresses[ANSWER_MAX]; /* the families take turns: RFC 8305, section 4 */
    size_t count;
    const char *failure;   /* when count is 0, or if there is no answer about records */
    struct reader records; /* see dns_records.h. They are never cached */
    bool no_such_name;
};

struct lookup_waiter {
    void (*done)(struct lookup_waiter *waiter, const struct answer *answer);
    LIST_ENTRY(lookup_waiter) link;
    bool waiting;
};

struct lookups;

/* It opens the host's files, and later asks `monitor` for them afresh, unless that is -1. */
MUST_CHECK bool lookups_create(struct lookups **lookups, struct event_base *base,
                               const struct upstream *upstream, int monitor, struct error *error);
void lookups_free(struct lookups *lookups);

/* For the monitor's answer. It takes those of `fds` that it keeps. */
void lookups_take_files(struct lookups *lookups, int fds[HOST_FILES]);

/* `type` is DNS_SRV, DNS_TXT, or 0 for addresses, for which it may call the waiter at once. */
void lookup_start(struct lookups *lookups, const struct name *name, uint16_t type,
                  struct lookup_waiter *waiter);
void lookup_cancel(struct lookup_waiter *waiter);

/* Each reads an open file from its start, and gives how many it found, up to `most`. */
size_t host_files_find(int hosts, const struct name *name, struct address *found, size_t most);
size_t host_files_servers(int resolv_conf, struct address *found, size_t most);
