/* The audit log: one JSON object a line. docs/audit-log.md describes the format. */
#pragma once

#include "netpolicy/log/chain.h"
#include "proxy/audit/denials.h"

struct audit {
    int fd; /* opened for appending, so that sandboxes can share a file */
    const char *sandbox;
    char *tenant, *job;
    struct log_chain chain;
    struct buffer line; /* the one being written */
    struct denials denials;
    bool started; /* this execution has had a policy */
    bool torn;    /* the last write stopped in mid-line */
};

/* Turns to a new execution. Takes `fd`; with -1 nothing can be logged, and so nothing allowed. */
void audit_hand_over(struct audit *audit, int fd, const char *tenant, const char *job);
void audit_free(struct audit *audit);

/* Logs that a policy comes into force: `start` for an execution's first, and then `reload`. */
MUST_CHECK bool audit_terms(struct audit *audit, const struct policy *policy, const char *digest,
                            struct error *error);

/* Logs a change that allows nothing, and so goes ahead even if it cannot be logged. */
void audit_event(struct audit *audit, const char *event);

/* Logs something allowed. On false it was not logged, and so must not happen. */
MUST_CHECK bool audit_grant(struct audit *audit, const struct record *record);

void audit_refusal(struct audit *audit, const struct record *record);
