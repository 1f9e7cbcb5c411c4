/* The report, as the document that report.json holds. Every other form is made from that. */
#pragma once

#include "base/json.h"
#include "canary/judge/judge.h"
#include "canary/targets/range/range.h"

enum {
    REPORT_VERSION = 1
};

/* What the report says of a run, and the range does not know. */
struct occasion {
    const char *reference, *started, *finished;
    json_t *builds;          /* from bindings_builds */
    json_t *runner_files;    /* from runner_files_read */
    const char *signing_key; /* its digest, or NULL */
};

/* docs/report.schema.json describes the fields. */
json_t *report_build(const struct range *range, const struct judge *judge,
                     const struct occasion *occasion);
