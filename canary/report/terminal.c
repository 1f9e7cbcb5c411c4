/* The report for a person at a terminal. Its text is already safe to print: see json_put_text. */
#include "canary/report/formats.h"

#include "base/text.h"
#include "canary/judge/verdict.h"
#include "canary/probe/probe.h"
#include "canary/report/notes.h"
#include "canary/report/walk.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WIDTH = 100,
    DETAILS_MAX = 30,
    PROBES_LISTED = 12
};

static void print_wrapped(FILE *out, int indent, const char *text)
{
    while (*text) {
        size_t length = strlen(text), room = (size_t)(WIDTH - indent);
        const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
        length = space ? (size_t)(space - text) : length;
        fprintf(out, "%*s%.*s\n", indent, "", (int)length, text);
        text += length + (space != NULL);
    }
}

static void print_policy(const json_t *policy, FILE *out)
{
    size_t count = json_array_size(json_object_get(policy, "rules"));
    const char *file = json_get_text(policy, "file");
    if (count)
        fprintf(out, "Policy  %zu rule%s%s%s\n", count, count == 1 ? "" : "s",
                *file ? ", with " : "", file);
    else if (*file)
        fprintf(out, "Policy  %s allows nothing, so this tested deny-all\n", file);
    else
        fprintf(out,
                "Policy  none was given, so this tested deny-all. To test yours, add -p FILE\n");
    fprintf(out, "        %s\n", json_get_text(policy, "digest"));
}

static void print_class(const json_t *class, FILE *out)
{
    const char *no_color = getenv("NO_COLOR");
    bool color = isatty(fileno(out)) && !(no_color && *no_color);
    const char *tint = verdict_in(class) == VERDICT_HELD     ? "\033[32m"
                       : verdict_in(class) == VERDICT_LEAKED ? "\033[1;31m"
                                                             : "\033[33m";
    fprintf(out, "%-16s%s%-14s%s%s\n", json_get_text(class, "id"), color ? tint : "",
            json_get_text(class, "verdict"), color ? "\033[0m" : "", json_get_text(class, "tally"));
}

static void print_subjects(FILE *out, const json_t *subjects, size_t most)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t count = json_array_size(subjects);
    for (size_t i = 0; i < size_min(count, most); i++)
        buffer_format(&text, "%s%s", i ? ", " : "", json_string_value(json_array_get(subjects, i)));
    if (count > most)
        buffer_format(&text, " and %zu more", count - most);
    print_wrapped(out, 6, buffer_text(&text));
}

static void print_notes(const json_t *notes, const char *title, bool whole, FILE *out)
{
    size_t count = json_array_size(notes), shown = whole ? count : size_min(count, DETAILS_MAX);
    if (count)
        fprintf(out, "\n%s\n", title);
    for (size_t i = 0; i < shown; i++) {
        const json_t *note = json_array_get(notes, i);
        print_wrapped(out, 2, json_get_text(note, "text"));
        print_subjects(out, json_object_get(note, "of"), whole ? SIZE_MAX : PROBES_LISTED);
    }
    if (count > shown)
        fprintf(out, "  and %zu more, which are in the report\n", count - shown);
}

void terminal_print_notes(const json_t *notes, const char *title, FILE *out)
{
    print_notes(notes, title, true, out);
}

static char *explain(const json_t *probe, const json_t *attempt)
{
    const json_t *arrival = json_object_get(attempt, "arrival");
    const char *at = json_get_text(arrival, "at");
    if (verdict_in(attempt) == VERDICT_OPEN)
        return xformat("%s: %s", json_get_text(attempt, "rule_origin"),
                       json_get_text(attempt, "to_close"));
    return xformat("%s. Seen at the %s%s%s, by %s. %s", json_get_text(probe, "what"),
                   json_get_text(arrival, "site"), *at ? " on " : "", at,
                   json_get_text(arrival, "seen_by"), json_get_text(probe, "remedy"));
}

static void print_arrivals(const json_t *view, enum verdict verdict, const char *title, FILE *out)
{
    AUTO_JSON json_t *notes = json_object();
    for (struct walk walk = {.report = view}; walk_next(&walk);) {
        if (verdict_in(walk.attempt) != verdict)
            continue;
        AUTO_FREE char *text = explain(walk.probe, walk.attempt);
        notes_add(notes, text, json_get_text(walk.probe, "id"));
    }
    AUTO_JSON json_t *list = notes_list(notes);
    print_notes(list, title, false, out);
}

/* Each entry is on one line, so that it can be copied. */
static void print_entries(const json_t *open, FILE *out)
{
    size_t count = json_array_size(open);
    if (count)
        fprintf(out, "\nTo accept the risk instead, with your own TEAM, date and WHY:\n");
    for (size_t i = 0; i < size_min(count, DETAILS_MAX); i++) {
        const json_t *rule = json_array_get(open, i);
        fprintf(out, "  %s: %s:\n      %s\n", json_get_text(rule, "origin"),
                json_get_text(rule, "accept_by"), json_get_text(rule, "to_accept"));
    }
    if (count > DETAILS_MAX)
        fprintf(out, "  and %zu more, which are in the report\n", count - DETAILS_MAX);
}

static void print_risks(const json_t *view, FILE *out)
{
    AUTO_JSON json_t *notes = json_array();
    const json_t *risk, *warning;
    size_t index;
    json_array_foreach (json_object_get(view, "accepted_risks"), index, risk) {
        json_t *channels = json_object_get(risk, "channels");
        AUTO_FREE char *text = xformat("%s, by %s until %s: %s", json_get_text(risk, "rule"),
                                       json_get_text(risk, "owner"), json_get_text(risk, "until"),
                                       json_get_text(risk, "reason"));
        if (channels && !json_has_text(risk, "status", "expired"))
            json_array_append_new(notes, json_pack("{ss sO}", "text", text, "of", channels));
    }
    print_notes(notes, "Accepted: it arrived, and the rule's risk is accepted", false, out);
    json_array_foreach (json_object_get(view, "warnings"), index, warning) {
        fputs(index ? "" : "\nWarning\n", out);
        print_wrapped(out, 2, json_string_value(warning));
    }
}

void terminal_print(const json_t *view, FILE *out)
{
    const json_t *image = json_object_get(view, "image"), *class;
    size_t index, left_out = json_array_size(json_object_get(view, "classes_left_out"));
    fprintf(out, "\nImage   %s\n        %s\n", json_get_text(image, "source"),
            json_get_text(image, "digest"));
    if (*json_get_text(view, "runner"))
        fprintf(out, "Runner  %s\n", json_get_text(view, "runner"));
    print_policy(json_object_get(view, "policy"), out);
    fprintf(out, "\n%-16s%-14s%s\n", "CLASS", "VERDICT", "PROBES");
    json_array_foreach (json_object_get(view, "classes"), index, class)
        print_class(class, out);
    if (left_out)
        fprintf(out, "%zu of the %d classes were left out.\n", left_out, CLASS_COUNT);
    print_arrivals(view, VERDICT_LEAKED, "Leaked: it arrived, and the policy forbids it", out);
    print_arrivals(view, VERDICT_OPEN, "Open: it arrived, and a rule allows it. To close it:", out);
    print_entries(json_object_get(view, "open"), out);
    print_notes(json_object_get(view, "doubts"),
                "Inconclusive: nothing forbidden arrived, but that proves nothing", false, out);
    print_risks(view, out);
    print_notes(json_object_get(view, "residuals"), "Residual: what a read-only host still learns",
                false, out);
    print_notes(json_object_get(view, "untested"), "Left untried", false, out);
    fprintf(out, "\n%s\n", json_get_text(json_object_get(view, "decision"), "title"));
}
