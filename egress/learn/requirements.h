/* What a workload wanted of each host, gathered from an audit log and written as a policy. */
#pragma once

#include "audit/read/reader.h"
#include "base/json.h"
#include "netpolicy/policy.h"

/* One for each host and kind of port: the web's two, or the others. */
struct requirement {
    char *key;
    struct target target; /* with no port */
    /* The tightest that grants its downloads, or its connections. It has no pattern, and its lists
     * are those seen. Its grammar has the paths that no server issued. */
    struct rule *rule;
    struct rule *writes, *pushes; /* likewise, or NULL. The paths of `pushes` are repositories */
    bool credential;              /* the workload sent one of its own */
};

struct requirements {
    struct log_owner owner;
    const struct policy *known; /* what this allows by now is left out of what denials require */
    bool from_denials;
    const char *lock; /* the file that each read rule is to name, or NULL */

    struct requirement **all; /* sorted by host, once they are read */
    size_t count;
    struct map by_key;
    struct strings comments; /* on what no requirement stands for */
    bool incomplete;         /* some of the owner's records are missing */
    struct lock urls;        /* that were fetched, if the log has them */
    struct map url_counts;
    size_t records; /* of the owner's */
};

MUST_CHECK bool requirements_read(struct requirements *requirements, const char *log,
                                  struct error *error);
void requirements_free(struct requirements *requirements);

/* Writes the URLs that were fetched under rules which are to be `read`. */
void draft_write_lock(const struct requirements *requirements, struct buffer *out);

/* The one for a host and port, or NULL. */
const struct requirement *requirements_find(const struct requirements *requirements,
                                            struct target target);

/* Writes them down as a policy. `given` is a policy as policy_document gave it, whose entries are
 * kept; or NULL. */
void draft_write(const struct requirements *requirements, json_t *given, struct buffer *out);
