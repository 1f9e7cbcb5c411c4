/* The audit log: one JSON object a line. docs/audit-log.md describes the format. */
#pragma once

#include "proxy/audit/denials.h"

struct audit {
    int fd; /* opened for appending, so that sandboxes can share a file */
    const char *sandbox, *tenant, *job;
    struct denials denials;
    bool torn; /* the last write stopped in mid-line */
};

/* Logs the start of an execution. */
MUST_CHECK bool audit_start(struct audit *audit, const struct policy *policy, struct error *error);
void audit_stop(struct audit *audit);

/* Logs something allowed. On false it was not logged, and so must not happen. */
MUST_CHECK bool audit_grant(struct audit *audit, const struct record *record);

void audit_refusal(struct audit *audit, const struct record *record);
