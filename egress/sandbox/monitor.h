/*
 * The privileged side of a proxy, which answers its requests for what it cannot open. The monitor
 * is the proxy's parent: a keeper, or the command `egress proxy`.
 */
#pragma once

#include "egress/sandbox/log_file.h"
#include "netpolicy/kernel/fence.h"

/* One execution's. */
struct log_monitor {
    struct log_file *file;
    int socket; /* or -1 */
};

struct monitor {
    int socket;                /* or -1, once the proxy has let go of it */
    const struct fence *fence; /* if it lives in that one's gateway, and so can give sockets */
    struct log_monitor log;
    struct log_monitor next_log; /* during a `bind`, in which the proxy writes to both */
};

enum {
    MONITOR_WATCHED_MAX = 4
};

void monitor_init(struct monitor *monitor);

/* *theirs is for the proxy's SLOT_LOG. */
MUST_CHECK bool monitor_open_log(struct log_monitor *log, struct log_file *file, int *theirs,
                                 struct error *error);

/*
 * Answers requests until one of `fds` turns readable, and gives the index of the first that has.
 * Gives -1 once the time is over, which with -1 it never is.
 */
int monitor_await(struct monitor *monitor, const int *fds, size_t count, int milliseconds);
