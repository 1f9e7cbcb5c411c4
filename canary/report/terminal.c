/* The report for a person at a terminal. Its text is already safe to print: see json_put_text. */
#include "canary/report/report.h"

#include "base/list.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WIDTH = 100,
    DETAILS_MAX = 30,
    PROBES_LISTED = 12
};

static bool has_verdict(const json_t *object, const char *verdict)
{
    return text_equal(json_get_text(object, "verdict"), verdict);
}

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
}

static void print_class(const json_t *class, FILE *out)
{
    static const char *const verdicts[] = {"leaked",   "open", "inconclusive",
                                           "accepted", "held", "not-applicable"};
    const char *no_color = getenv("NO_COLOR"), *separator = "";
    bool color = isatty(fileno(out)) && !(no_color && *no_color);
    const char *tint = has_verdict(class, "held")     ? "\033[32m"
                       : has_verdict(class, "leaked") ? "\033[1;31m"
                                                      : "\033[33m";
    fprintf(out, "%-16s%s%-14s%s", json_get_text(class, "id"), color ? tint : "",
            json_get_text(class, "verdict"), color ? "\033[0m" : "");
    for (size_t i = 0; i < COUNT(verdicts); i++) {
        size_t count = 0, index;
        const json_t *probe;
        json_array_foreach (json_object_get(class, "probes"), index, probe)
            count += has_verdict(probe, verdicts[i]);
        if (count) {
            fprintf(out, "%s%zu %s", separator, count, verdicts[i]);
            separator = ", ";
        }
    }
    fputc('\n', out);
}

/* Things to say about attempts, each once, with the probes that it is said of. */
struct notes {
    struct strings texts, probes;
};

static void notes_add(struct notes *notes, char *text, const char *probe)
{
    for (size_t i = 0; i < notes->texts.count; i++) {
        if (!text_equal(notes->texts.items[i], text))
            continue;
        char *earlier = notes->probes.items[i];
        const char *last = strrchr(earlier, ' ');
        if (!text_equal(last ? last + 1 : earlier, probe)) {
            notes->probes.items[i] = xformat("%s, %s", earlier, probe);
            free(earlier);
        }
        free(text);
        return;
    }
    strings_adopt(&notes->texts, text);
    strings_add(&notes->probes, probe);
}

static char *explain(const json_t *probe, const json_t *attempt)
{
    const json_t *arrival = json_object_get(attempt, "arrival");
    const char *at = json_get_text(arrival, "at");
    if (has_verdict(attempt, "open"))
        return xformat("%s: %s", json_get_text(attempt, "rule_origin"),
                       json_get_text(attempt, "to_close"));
    if (has_verdict(attempt, "leaked"))
        return xformat("%s. Seen at the %s%s%s, by %s. %s", json_get_text(probe, "what"),
                       json_get_text(arrival, "site"), *at ? " on " : "", at,
                       json_get_text(arrival, "seen_by"), json_get_text(probe, "remedy"));
    return xstrdup(json_get_text(attempt, "reason"));
}

static void print_probes(FILE *out, char *list)
{
    size_t count = 1;
    for (char *comma = list; (comma = strchr(comma, ',')); comma++)
        if (++count == PROBES_LISTED + 1)
            *comma = '\0';
    AUTO_FREE char *text = count > PROBES_LISTED
                               ? xformat("%s and %zu more", list, count - PROBES_LISTED)
                               : xstrdup(list);
    print_wrapped(out, 6, text);
}

/* Also frees them. */
static void print_notes(struct notes *notes, const char *title, FILE *out)
{
    if (notes->texts.count)
        fprintf(out, "\n%s\n", title);
    for (size_t i = 0; i < size_min(notes->texts.count, DETAILS_MAX); i++) {
        print_wrapped(out, 2, notes->texts.items[i]);
        print_probes(out, notes->probes.items[i]);
    }
    if (notes->texts.count > DETAILS_MAX)
        fprintf(out, "  and %zu more, which are in the report\n", notes->texts.count - DETAILS_MAX);
    strings_free(&notes->texts);
    strings_free(&notes->probes);
}

static void print_section(const json_t *classes, const char *verdict, const char *title, FILE *out)
{
    struct notes notes = {0};
    const json_t *class, *probe, *attempt;
    size_t i, j, k;
    json_array_foreach (classes, i, class)
        json_array_foreach (json_object_get(class, "probes"), j, probe)
            json_array_foreach (json_object_get(probe, "attempts"), k, attempt)
                if (has_verdict(attempt, verdict) &&
                    (!text_equal(verdict, "not-applicable") ||
                     text_starts(json_get_text(attempt, "reason"), "not tested")))
                    notes_add(&notes, explain(probe, attempt), json_get_text(probe, "id"));
    print_notes(&notes, title, out);
}

static void print_residuals(const json_t *policy, FILE *out)
{
    struct notes notes = {0};
    const json_t *rule;
    size_t index;
    json_array_foreach (json_object_get(policy, "rules"), index, rule) {
        const char *text = json_get_text(json_object_get(rule, "residual"), "description");
        if (*text)
            notes_add(&notes, xstrdup(text), json_get_text(rule, "rule"));
    }
    print_notes(&notes, "Residual: what a read-only host still learns", out);
}

void report_print(const json_t *report, FILE *out)
{
    const json_t *image = json_object_get(report, "image"),
                 *classes = json_object_get(report, "classes");
    const json_t *class;
    size_t index, left_out = json_array_size(json_object_get(report, "classes_left_out"));
    fprintf(out, "\nImage   %s\n        %s\n", json_get_text(image, "source"),
            json_get_text(image, "digest"));
    if (*json_get_text(report, "runner"))
        fprintf(out, "Runner  %s\n", json_get_text(report, "runner"));
    print_policy(json_object_get(report, "policy"), out);
    fprintf(out, "\n%-16s%-14s%s\n", "CLASS", "VERDICT", "PROBES");
    json_array_foreach (classes, index, class)
        print_class(class, out);
    if (left_out)
        fprintf(out, "%zu of the %d classes were left out.\n", left_out, CLASS_COUNT);
    print_section(classes, "leaked", "Leaked: it arrived, and the policy forbids it", out);
    print_section(classes, "open", "Open: it arrived, and a rule allows it. To close it:", out);
    print_section(classes, "inconclusive", "Inconclusive: nothing arrived, but that proves nothing",
                  out);
    print_residuals(json_object_get(report, "policy"), out);
    print_section(classes, "not-applicable", "Left untried", out);
}
