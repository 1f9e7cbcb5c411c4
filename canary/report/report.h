/* The report, as the document that report.json holds. Every other form is made from that. */
#pragma once

#include "base/json.h"
#include "canary/range/range.h"

#include <stdio.h>

/* docs/report.md describes the fields. */
json_t *report_build(const struct range *range, const char *reference, const char *started);

/* Prints the table of classes, and what to do about each that did not hold. */
void report_print(const json_t *report, FILE *out);
