/*
 * `protocol: git-fetch`: see gitprotocol-http(5) and gitprotocol-pack(5). The Git-Protocol header
 * is not passed on, so both ends use version 0, in which the server lists its refs first.
 */
#pragma once

#include "base/reader.h"
#include "proxy/inspect/inspection.h"

enum {
    GIT_LENGTH_DIGITS = 4,
    GIT_REQUEST_MAX = 8 << 20 /* for a fetch's request, before or after it is decompressed */
};

/* Takes one pkt-line. *line is NULL for a flush, and otherwise on the heap. */
enum parse git_read_line(struct buffer *in, char **line);

enum errand git_errand(const struct head *request);

/* Takes the next part of the server's list of refs. */
void git_learn_commits(struct inspection *inspection, const struct buffer *data);

/* Turns the held body into one that has only advertised ids, numbers and known words. */
enum reason git_rewrite_request(struct inspection *inspection, struct buffer *out);
