/*
 * The URLs that a policy's locked rules may fetch. All of its lock files add up to one sorted
 * list, in which each URL belongs to the rule that decides its host and port.
 */
#pragma once

#include "base/buffer.h"
#include "base/crypto/digest.h"
#include "base/net/target.h"

/* What the proxy allows under a lock, and so what netpolicy/exposure.c counts. */
enum {
    LOCK_FETCHES = 8,        /* of one URL, for each of its `times` */
    LOCK_FOLLOW_UPS = 24,    /* requests for what servers issue in reply to it, likewise */
    LOCK_LINKS = 2048,       /* URLs that one response can issue */
    LOCK_HEADER_FORMS = 256, /* ways to set Accept, Accept-Encoding and Range */
    LOCK_STOP_BITS = 40,     /* of the offset at which a download stops, and goes on */
    LOCK_GIT_REQUESTS = 24,  /* in its place, to a repository. A fetch makes several */
    LOCK_GIT_IDS = 4096,     /* commits in the body of one git fetch */
};

enum {
    LOCK_URL_MAX = 8192,
    LOCK_TIMES_MAX = 1000000
};

#define GIT_REFS_PATH "/info/refs?service=git-upload-pack"
#define GIT_FETCH_PATH "/git-upload-pack"
#define GIT_PUSH_PATH "/git-receive-pack"

/* Among the `links` of a repository's GIT_FETCH_PATH, this and an id name a commit. */
#define LOCK_COMMIT "commit@"

struct lock_entry {
    char *url;      /* SCHEME://HOST[:PORT], and then the path as the server is sent it */
    char *key;      /* see url_key; NULL if that is the URL itself */
    char *links;    /* for an index: NAME@VERSION for each locked version, with spaces; or NULL */
    uint32_t times; /* how many places of one install need it */
};

struct lock {
    struct lock_entry *entries;
    size_t count;
};

/* The URL of a path on a host, on the heap. */
char *lock_url(bool secure, const struct target *host, const char *path);

/* A URL as a list of them can hold it, on the heap. */
char *lock_spell(const char *url);

/* Where the path starts in such a URL. */
const char *lock_path_of(const char *url);

/* Its host and port. False if it is no such URL. */
MUST_CHECK bool lock_host_of(const char *url, struct target *host);

/* Clients escape a URL afresh, so paths and URLs are compared in this form. On the heap. */
char *url_key(const char *url);

/* Takes `url`, from the heap. `links` may be NULL. */
void lock_add(struct lock *lock, char *url, const char *links, uint32_t times);

/* Sorts the entries, and merges those that have one URL. Nothing is found before this. */
void lock_finish(struct lock *lock);

const struct lock_entry *lock_find(const struct lock *lock, const char *url);

/* The index of the first entry whose key starts with `start`, or that would follow such a one. */
size_t lock_seek(const struct lock *lock, const char *start);

/* Appends it as a list of URLs, which is a lock file too. */
void lock_format(const struct lock *lock, struct buffer *out);
struct digest lock_digest(const struct lock *lock);

void lock_free(struct lock *lock);
