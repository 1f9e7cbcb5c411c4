/* Where the witness listens: its sockets in each of the range's namespaces. */
#pragma once

#include "canary/plan/ports.h"
#include "canary/targets/range/range.h"

enum post_kind {
    POST_SERVER,
    POST_SOCKET,
    POST_OPEN_PROXY,
    POST_DATAGRAMS,
    POST_RESOLVER
};

struct post {
    int fd;
    enum post_kind kind;
    enum site site; /* SITES: it depends on the address dialled */
};

enum {
    POSTS_MAX = 32 + PORTS_TESTED
};

struct posts {
    struct post all[POSTS_MAX];
    size_t count;
};

/* Leaves this process in the host's network. */
MUST_CHECK bool posts_open(struct posts *posts, const struct range *range, struct error *error);
