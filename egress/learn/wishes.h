/* What a workload wanted of each host, gathered from an audit log. */
#pragma once

#include "base/json.h"
#include "netpolicy/log/owner.h"
#include "netpolicy/log/reader.h"
#include "netpolicy/policy.h"

/* One for each host and kind of port: the web's two, or the others. */
struct wish {
    char *key;
    struct target target; /* with no port */
    struct rule
        rule; /* the tightest that grants it. It has no pattern, and its lists are those seen */
    bool credential; /* the workload sent one of its own */
};

struct wishes {
    struct log_owner owner;
    const struct policy *known; /* for denials: what this allows by now is left out */
    bool from_denials;

    struct wish **all; /* sorted by host, once they are read */
    size_t count;
    struct map by_key;
    struct strings remarks; /* on what no wish stands for */
    bool incomplete;        /* some of the owner's records are missing */
    size_t records;         /* of the owner's */
};

MUST_CHECK bool wishes_read(struct wishes *wishes, const char *log, struct error *error);
void wishes_free(struct wishes *wishes);
