/* Reads audit logs, and checks their chains on the way. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "netpolicy/log/chain.h"

struct execution {
    struct log_chain chain;
    json_t *last; /* its latest record */
};

/* Zeroed, but for `visit`, which is given every record. A fault stops nothing. */
struct log_reader {
    void (*visit)(void *context, const json_t *record);
    void *context;

    struct execution **executions; /* in the order in which they began */
    size_t execution_count;
    struct map by_id;
    size_t records, unchained, faults;
    struct strings first_faults; /* each with its file and line */
};

/* Files that continue one another are read oldest first. False only if the file cannot be read. */
MUST_CHECK bool log_read(struct log_reader *reader, const char *path, struct error *error);

/* Whether all that was read is chained and unchanged. If not, the error says why. */
MUST_CHECK bool log_check(const struct log_reader *reader, struct error *error);

bool execution_has_stopped(const struct execution *execution);
void log_reader_free(struct log_reader *reader);
