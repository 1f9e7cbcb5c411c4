/*
 * All that a confined proxy can ask of its supplier, which is the keeper or a fork of the command.
 * A request is one byte, so nothing that a workload wrote can travel in it. The answer is the same
 * byte, with descriptors.
 */
#pragma once

enum supply {
    SUPPLY_SOCKET, /* a socket in the gateway, for a connection into the sandbox */
    SUPPLY_FILES   /* the host's hosts file and resolv.conf as they are now, for reading */
};

enum {
    SUPPLY_HOSTS,
    SUPPLY_RESOLV_CONF,
    SUPPLY_FDS
};
