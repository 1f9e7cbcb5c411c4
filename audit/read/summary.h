/* What an audit log comes to: its records counted by decision, and the rules that none needed. */
#pragma once

#include "base/json.h"
#include "netpolicy/lint/lint.h"

#include <stdio.h>

/* Zeroed to begin with. */
struct log_summary {
    json_t *decisions, *traffic, *policies, *unlisted; /* each from a line's text to its row */
    char first[32], last[32];
    size_t records;
};

void log_summary_add(struct log_summary *summary, const json_t *record);
void log_summary_print(const struct log_summary *summary, FILE *out);
void log_summary_print_json(const struct log_summary *summary, FILE *out);
void log_summary_free(struct log_summary *summary);

/* Warns of the entries that let nothing in these logs pass. False if one cannot be read. */
MUST_CHECK bool log_find_unused(const struct policy *policy, const struct strings *logs,
                                struct findings *findings, struct error *error);
