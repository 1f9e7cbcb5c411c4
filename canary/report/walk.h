/* Reading a report back: parsing it, and visiting its attempts. */
#pragma once

#include "base/json.h"

#define REPORT_FILE "report.json"
#define REPORT_MAX ((size_t)1 << 30)

/* Refuses a document that is not a report, or is of a later format. */
MUST_CHECK bool report_parse(const struct buffer *text, json_t **report, struct error *error);

/*     for (struct walk walk = {.report = report}; walk_next(&walk);)     */
struct walk {
    const json_t *report;
    json_t *class, *probe, *attempt;
    size_t class_index, probe_index, attempt_index;
};

bool walk_next(struct walk *walk);
