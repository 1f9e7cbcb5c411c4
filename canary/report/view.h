/*
 * A report rearranged for reading, which is what the formats are filled from. It is the report's
 * own members and these, none of which comes from anywhere else:
 *
 *     decision, report_digest, totals, warnings[], finished_text, first_expiry
 *     classes[]            + aim, tally, probes[] + made, controls, worst, shown[], hidden
 *     left_out[]           id, aim
 *     leaks[]              notes: each remedy, with its probes and an example
 *     policy.rules[]       + verdict, leaks[], channels[], groups[], reach, budget, to_close[],
 *                          to_accept, accept_by
 *     open[]               those of them that are open, and untried_rules[] those with no attempt
 *     accepted_risks[]     + channels[]
 *     doubts[], untested[], inapplicable[], residuals[]    notes: see notes.h
 */
#pragma once

#include "base/json.h"

/* `text` is report.json. */
json_t *view_make(const struct buffer *text);

/* The parts of that. Each takes a view that starts as a copy of the report. */
void view_add_probes(json_t *view);
void view_add_rules(json_t *view);
