/*
 * `protocol: git-fetch` and `git-push`: see gitprotocol-http(5), gitprotocol-pack(5) and
 * gitprotocol-v2(5). With free paths a request can carry data anyway, so any well-formed id passes.
 * Under a lock, only one that the lock or the server has named does.
 */
#pragma once

#include "base/reader.h"
#include "proxy/inspect/protocols/protocols.h"

/* Some hosts serve git's protocol only to an agent whose name starts so. */
#define GIT_AGENT "git/2 (egress)"

enum {
    GIT_LENGTH_DIGITS = 4,
    GIT_SHA1_DIGITS = 40,
    GIT_SHA256_DIGITS = 64,
    GIT_REF_MAX = 512
};

/* The length that a whole pkt-line gives for itself. Below GIT_LENGTH_DIGITS, it is a marker. */
enum parse git_peek_line(struct reader in, size_t *length);

/* Takes one pkt-line. *line is NULL for a marker, such as a flush, and otherwise on the heap. */
enum parse git_read_line(struct buffer *in, char **line);

PRINTF(2, 3) void git_write_line(struct buffer *out, const char *format, ...);

/* The length of the id that `text` starts with, or 0. */
size_t git_id_length(const char *text);
bool git_is_id(const char *text);

/* As git-check-ref-format(1) has it, for a name or the start of one. */
bool git_is_ref(const char *text);

/* For qsort and bsearch, over pointers to ids. */
int git_compare_ids(const void *a, const void *b);

/* Whether this id may be sent. */
bool git_may_name(const struct inspection *inspection, const char *id);

/* The `add_fields` of a request that may be in either version of the protocol. */
void git_add_version(struct inspection *inspection, const struct fields *given,
                     struct head *request);

/* A list of refs whose ids are to be remembered. */
extern const struct operation git_learn_refs;

/* Its filter writes the body afresh, from ids, numbers, names of refs and known words. */
extern const struct operation git_fetch;

/* Its filter holds the commands, and lets the pack follow if the rule allows them all. */
extern const struct operation git_push;

/* The operation of git LFS that a request is, or NULL. */
const struct operation *lfs_recognise(const struct inspection *inspection,
                                      const struct head *request);
