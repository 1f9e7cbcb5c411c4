/* The report for a person at a terminal. Its text is already safe to print: see json_put_text. */
#include "canary/report/formats/formats.h"

#include "canary/judge/verdict.h"
#include "canary/probe/probe.h"
#include "canary/report/words.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A failing run should fit on a screen or two. The report has the rest. */
enum {
    WIDTH = 100,
    COLUMN = 16,
    LABEL = 8,
    LEAKS_MAX = 8,
    NOTES_MAX = 5,
    LINES_MAX = 4,
    SUBJECTS_MAX = 3
};

/* `label` stands in the first line's indent. */
static void print_labelled(FILE *out, const char *label, int indent, const char *text)
{
    for (; *text; label = "") {
        size_t length = strlen(text), room = (size_t)(WIDTH - indent);
        const char *space = length > room ? memrchr(text, ' ', room + 1) : NULL;
        length = space ? (size_t)(space - text) : length;
        fprintf(out, "%-*s%.*s\n", indent, label, (int)length, text);
        text += length + (space != NULL);
    }
}

static void print_wrapped(FILE *out, int indent, const char *text)
{
    print_labelled(out, "", indent, text);
}

static void print_rest(FILE *out, int indent, const json_t *list, size_t shown)
{
    if (json_array_size(list) > shown)
        fprintf(out, "%*sand %zu more, in the report\n", indent, "", json_array_size(list) - shown);
}

/* Prints the first items of a list under a title, or nothing if it is empty. */
static void print_section(FILE *out, const char *title, const json_t *list, size_t most,
                          void (*print)(const json_t *item, FILE *out))
{
    if (json_array_size(list))
        fprintf(out, "\n%s\n", title);
    for (size_t i = 0; i < size_min(json_array_size(list), most); i++)
        print(json_array_get(list, i), out);
    print_rest(out, 2, list, most);
}

static void print_text(const json_t *text, FILE *out)
{
    print_wrapped(out, 2, json_string_value(text));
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
    const char *tint = verdict_in(class) == VERDICT_HELD ? "\033[32m" : "\033[33m";
    if (verdict_in(class) == VERDICT_LEAKED)
        tint = "\033[1;31m";
    fprintf(out, "%-*s%s%-*s%s%s\n", COLUMN, json_get_text(class, "id"), color ? tint : "", COLUMN,
            json_get_text(class, "verdict"), color ? "\033[0m" : "", json_get_text(class, "tally"));
}

static void print_classes(const json_t *view, FILE *out)
{
    const json_t *class;
    size_t index, left_out = json_array_size(json_object_get(view, "classes_left_out"));
    bool misleads = false;
    fprintf(out, "\n%-*s%-*s%s\n", COLUMN, "CLASS", COLUMN, "VERDICT", "PROBES");
    json_array_foreach (json_object_get(view, "classes"), index, class) {
        print_class(class, out);
        misleads |= json_has_text(class, "id", class_ipv6.id) && verdict_in(class) >= VERDICT_OPEN;
    }
    if (misleads)
        fprintf(out, "The class ipv6 is about any packet to a stranger, over IPv4 too.\n");
    if (left_out)
        fprintf(out, "%zu of the %d classes were left out.\n", left_out, CLASS_COUNT);
}

static void print_note_up_to(const json_t *note, size_t most, FILE *out)
{
    AUTO_FREE char *subjects = words_list(json_object_get(note, "of"), most);
    print_wrapped(out, 2, json_get_text(note, "text"));
    print_wrapped(out, 6, subjects);
}

static void print_note(const json_t *note, FILE *out)
{
    print_note_up_to(note, SUBJECTS_MAX, out);
}

static void print_whole_note(const json_t *note, FILE *out)
{
    print_note_up_to(note, SIZE_MAX, out);
}

void terminal_print_notes(const json_t *notes, const char *title, FILE *out)
{
    print_section(out, title, notes, SIZE_MAX, print_whole_note);
}

static void print_leak(const json_t *leak, FILE *out)
{
    const json_t *lines = json_object_get(leak, "what");
    AUTO_FREE char *probes = words_list(json_object_get(leak, "probes"), SUBJECTS_MAX);
    AUTO_BUFFER struct buffer evidence = {0};
    for (size_t i = 0; i < size_min(json_array_size(lines), LINES_MAX); i++)
        print_labelled(out, "  -", 4, json_string_value(json_array_get(lines, i)));
    print_rest(out, 4, lines, LINES_MAX);
    buffer_format(&evidence, "Seen %s: %s.", json_get_text(leak, "seen"), probes);
    if (json_get_number(leak, "explained"))
        buffer_format(&evidence, " It explains %jd more.",
                      (intmax_t)json_get_number(leak, "explained"));
    print_wrapped(out, 6, buffer_text(&evidence));
    print_labelled(out, "      Fix:", 11, json_get_text(leak, "remedy"));
}

static void print_open(const json_t *rule, FILE *out)
{
    AUTO_FREE char *channels = words_list(json_object_get(rule, "channels"), SUBJECTS_MAX);
    const json_t *advice;
    size_t index;
    json_array_foreach (json_object_get(rule, "to_close"), index, advice) {
        AUTO_FREE char *text =
            xformat("%s: %s", json_get_text(rule, "origin"), json_string_value(advice));
        print_wrapped(out, 2, text);
    }
    print_wrapped(out, 6, channels);
}

/* It is on one line, so that it can be copied. */
static void print_entry(const json_t *rule, FILE *out)
{
    fprintf(out, "  %s: %s:\n      %s\n", json_get_text(rule, "origin"),
            json_get_text(rule, "accept_by"), json_get_text(rule, "to_accept"));
}

static void print_risk(const json_t *risk, FILE *out)
{
    const char *subjects = json_object_get(risk, "probe") ? "unproven" : "channels";
    AUTO_FREE char *text =
        xformat("%s, by %s until %s: %s", json_get_text(risk, "rule"), json_get_text(risk, "owner"),
                json_get_text(risk, "until"), json_get_text(risk, "reason"));
    AUTO_JSON json_t *note =
        json_pack("{ss sO}", "text", text, "of", json_object_get(risk, subjects));
    print_note(note, out);
}

static void print_risks(const json_t *view, FILE *out)
{
    AUTO_JSON json_t *of_rules = json_array();
    json_t *risk;
    size_t index;
    json_array_foreach (json_object_get(view, "accepted_risks"), index, risk)
        if (json_object_get(risk, "channels") && !json_has_text(risk, "status", "expired"))
            json_array_append(of_rules, risk);
    print_section(out, "Accepted: it arrived, and the rule's risk is accepted", of_rules, NOTES_MAX,
                  print_risk);
    print_section(out, "Accepted: it could not be tested, and the policy accepts that",
                  json_object_get(view, "accepted_probes"), NOTES_MAX, print_risk);
    print_section(out, "Warning", json_object_get(view, "warnings"), SIZE_MAX, print_text);
}

static void print_coverage(const json_t *class, FILE *out)
{
    AUTO_FREE char *label = xformat("  %s", json_get_text(class, "id"));
    print_labelled(out, label, COLUMN + 2, json_get_text(class, "coverage"));
}

/* These qualify what held, so a class that did not hold is passed over. */
static void print_limits(const json_t *view, FILE *out)
{
    AUTO_JSON json_t *covered = json_array();
    json_t *class;
    size_t index;
    bool any_held = false;
    json_array_foreach (json_object_get(view, "classes"), index, class) {
        bool held = verdict_in(class) == VERDICT_HELD || verdict_in(class) == VERDICT_ACCEPTED;
        if (held && json_object_get(class, "coverage"))
            json_array_append(covered, class);
        any_held |= held;
    }
    if (!any_held)
        return;
    print_section(out, "What can still leave, and who can read it",
                  json_object_get(view, "residuals"), NOTES_MAX, print_note);
    print_section(out, "Held: what was covered, besides the single attempts", covered, SIZE_MAX,
                  print_coverage);
    print_section(out, "No test of this kind can find", json_object_get(view, "limits"), SIZE_MAX,
                  print_text);
}

static void print_findings(const json_t *view, FILE *out)
{
    static const struct {
        const char *key, *title;
        size_t most;
        void (*print)(const json_t *item, FILE *out);
    } sections[] = {
        {"leaks", "Leaked: it arrived, and the policy forbids it", LEAKS_MAX, print_leak},
        {"open", "Open: it arrived, and a rule allows it. To close it:", NOTES_MAX, print_open},
        {"open_entries", "To accept the risk instead, with your own TEAM, date and WHY:", NOTES_MAX,
         print_entry},
        {"stray_packets", "Stray packets: they arrived, and no attempt explains them", NOTES_MAX,
         print_text},
        {"doubts", "Inconclusive: these could not be judged", NOTES_MAX, print_note},
        {"untested", "Left untried", NOTES_MAX, print_note},
        {"not_covered", "Not covered", NOTES_MAX, print_note},
    };
    for (size_t i = 0; i < COUNT(sections); i++)
        print_section(out, sections[i].title, json_object_get(view, sections[i].key),
                      sections[i].most, sections[i].print);
}

void terminal_print(const json_t *view, FILE *out)
{
    const json_t *image = json_object_get(view, "image"), *file, *fact;
    size_t index;
    fprintf(out, "\n");
    if (image)
        fprintf(out, "Image   %s\n        %s\n", json_get_text(image, "source"),
                json_get_text(image, "digest"));
    json_array_foreach (json_object_get(view, "live_facts"), index, fact)
        print_labelled(out, json_get_text(fact, "label"), LABEL, json_get_text(fact, "text"));
    if (*json_get_text(view, "runner"))
        fprintf(out, "Runner  %s\n", json_get_text(view, "runner"));
    json_array_foreach (json_object_get(view, "runner_files"), index, file)
        fprintf(out, "        with %s\n", json_get_text(file, "path"));
    print_policy(json_object_get(view, "policy"), out);
    print_classes(view, out);
    print_findings(view, out);
    print_risks(view, out);
    print_limits(view, out);
    fprintf(out, "\n%s\n", json_get_text(json_object_get(view, "decision"), "title"));
}
