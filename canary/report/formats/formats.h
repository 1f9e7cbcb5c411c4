/* The forms of a report besides JSON. Adding one is a file, and a row in formats.c. */
#pragma once

#include "base/json.h"

#include <stdio.h>

struct format {
    const char *file;
    void (*write)(json_t *view, struct buffer *out);
};

enum {
    FORMAT_COUNT = 4
};
extern const struct format formats[FORMAT_COUNT];

/* Each takes what view_make gives, and may add members to it. */
void html_write(json_t *view, struct buffer *out);
void markdown_write(json_t *view, struct buffer *out);
void junit_write(json_t *view, struct buffer *out);
void sarif_write(json_t *view, struct buffer *out);

/* Prints the table of classes, and what to do about each that did not hold. */
void terminal_print(const json_t *view, FILE *out);

/* Prints every note of a list from notes_list under a title, or nothing if it is empty. */
void terminal_print_notes(const json_t *notes, const char *title, FILE *out);

/* Text in HTML or XML, between tags or in a quoted attribute. */
void xml_escape(const char *text, struct buffer *out);

/*
 * Fills in a text file from a JSON document. There is no way to insert a value unescaped.
 *
 *     {{a.b}}           a value, which anyone may have chosen; {{.}} is the current one
 *     {{~a}}            our own prose, in which `backquotes` mark code
 *     {{#a}}...{{/}}    once for each item of a list, or once inside an object
 *     {{?a}}...{{/}}    if `a` is there, and is not empty, zero or false; {{^a}} is the opposite
 *     {{?a=b}}...{{/}}  if `a` is the text b
 *     {{,}}             a comma and a space, except in a list's last item
 *     {{>}}             the style sheet
 *
 * Names are looked up in the current value only. A line with nothing but the start or end of a
 * section leaves no trace.
 */

/* How a language says each kind of text. What these are given is already printable. */
struct markup {
    void (*value)(const char *text, struct buffer *out);
    void (*prose)(const char *text, struct buffer *out);
    void (*code)(const char *text, struct buffer *out);
    const char *style;
};

/* Templates are built in, so a faulty one is a broken invariant. */
void template_fill(const char *template, const struct markup *markup, const json_t *document,
                   struct buffer *out);

/*
 * A report rearranged for reading, which is what the formats are filled from. It is the report's
 * own members and these, none of which comes from anywhere else:
 *
 *     decision, report_digest, totals, warnings[], finished_text, first_expiry
 *     has_coverage, limits[], stray_packets[]
 *     classes[]            + aim, tally, coverage, covered[] + where, probes[]
 *     classes[].probes[]   + made, controls, worst, shown[], hidden
 *     left_out[]           id, aim
 *     leaks[]              + seen, explained
 *     policy.rules[]       + verdict, leaks[], channels[], groups[], reach, budget, to_close[],
 *                          to_accept, accept_by
 *     open[]               those of them that are open, and untried_rules[] those with no attempt
 *     open_entries[]       of the open ones, the first of each entry of the policy
 *     accepted_risks[]     + relied_on, and for a rule channels[] or for a probe unproven[]
 *     accepted_probes[]    those of them that have unproven[]
 *     doubts[], untested[], inapplicable[], residuals[]    notes: see words.h
 */

/* `text` is report.json. */
json_t *view_make(const struct buffer *text);

void view_add_rules(json_t *view);
void view_add_coverage(json_t *view);
void view_add_live(json_t *view); /* after that */
