/*
 * What servers have given to this sandbox, and so may be sent back under `read`. The oldest
 * entries are forgotten when the total grows too large.
 */
#pragma once

#include "base/map.h"
#include "base/net/target.h"

enum issued_kind {
    ISSUED_URL = 'u',       /* a path and query, unescaped -> as the server wrote them */
    ISSUED_LOCKED = 'l',    /* a whole URL, in reply to a locked request: see locked.c */
    ISSUED_MODULE = 'm',    /* /MODULE@VERSION, for Go's checksum database */
    ISSUED_VALIDATOR = 'v', /* an entity tag or a date */
    ISSUED_REALM = 'r',     /* a token service's path -> its registry, a space, and its service */
    ISSUED_BEARER = 'b',    /* a token -> one of the marks below, or nothing */
    ISSUED_COMMIT = 'c',
    ISSUED_TRANSFER = 't', /* of git LFS: a method and a URL -> the headers to send */
    ISSUED_COOKIE = 'k',   /* NAME=VALUE. It is never sent back, but dropping it is no news */
};

/* A closed rule asked for the token, so it holds no text of the workload's. */
#define BEARER_CLOSED "closed"

/* It came from a path in a credential's `issues`. */
#define BEARER_BOUGHT "bought"

struct generations {
    struct map newer, older;
    size_t size; /* of `newer` */
};

/* One repository can list hundreds of thousands of commits, which must not push out the rest. */
struct issued {
    struct generations commits, others;
    bool has_transfers; /* every request might be one, so it is worth knowing that there is none */
};

void issued_add(struct issued *issued, enum issued_kind kind, const struct target *host,
                const char *key, const char *value);

/* The value, or NULL. It is valid until the next issued_add. */
const char *issued_find(const struct issued *issued, enum issued_kind kind,
                        const struct target *host, const char *key);

void issued_free(struct issued *issued);
