/* Reading a log's records as they are written, across its rotations. */
#pragma once

#include "base/json.h"

#include <stdio.h>

enum {
    LOG_FOLLOW_MS = 100 /* between two looks */
};

/* With an `fd` of -1, it has no records. */
struct log_follower {
    char *path;
    int fd;
    struct buffer unread;
    json_t *lengths; /* of each chain, since a rotation can repeat records */
};

/* Starts at the file's end, or its start. A file that does not exist yet is waited for. */
MUST_CHECK bool log_follower_open(struct log_follower *log, const char *path, bool from_start,
                                  struct error *error);

/* Visits the records that have come, up to a bound. It does not wait. Gives whether any had. */
bool log_follower_read(struct log_follower *log, void (*visit)(void *context, const json_t *record),
                       void *context);

void log_follower_free(struct log_follower *log);

/* One line for a person. */
void log_print_line(const json_t *record, FILE *out);
