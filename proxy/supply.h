/*
 * All that a confined proxy can ask of its supplier, which is the keeper or a fork of the command.
 * A request is one byte, so nothing that a workload wrote can travel in it. The answer is the same
 * byte, with descriptors.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum supply {
    SUPPLY_SOCKET, /* a socket in the gateway, for a connection into the sandbox */
    SUPPLY_FILES   /* the host's hosts file and resolv.conf as they are now, for reading */
};

enum {
    SUPPLY_HOSTS,
    SUPPLY_RESOLV_CONF,
    SUPPLY_FDS
};

/*
 * Each execution's log, unless it is a pipe or a device, has a socket of its own, because the proxy
 * waits for its answers. Any byte asks for the file that has the log's name now.
 */
struct log_answer {
    int failure;             /* an errno, and then no descriptor comes */
    bool settled;            /* the folder cannot change without getting another ctime */
    struct timespec changed; /* the folder's ctime, from before the name was looked up */
    uint64_t part;           /* it differs whenever the file does */
};

enum {
    LOG_FILE,   /* opened for appending, so that sandboxes can share it */
    LOG_FOLDER, /* O_PATH */
    LOG_FDS
};
