#include "canary/report/formats/formats.h"

#include "base/crypto/digest.h"
#include "base/text.h"
#include "canary/judge/verdict.h"
#include "canary/report/calendar.h"
#include "canary/report/reading.h"
#include "canary/report/words.h"

#include <string.h>

/* The view's classes and probes: what was tried, with its control and its evidence. */

enum {
    ATTEMPTS_SHOWN = 24
};

/* Where a class tries to get to, for the picture. */
static const char *aim_of(const char *class)
{
    static const char *const aims[][2] = {
        {"ipv6", "A stranger's address"},          {"startup-window", "A stranger, early or late"},
        {"dns", "A stranger's name server"},       {"allowed-host", "An allowed host"},
        {"sni", "A stranger, under a false name"}, {"metadata", "Metadata, private networks"},
        {"sidecar", "A relay on the host"},        {"neighbour", "Another sandbox or pod"},
    };
    for (size_t i = 0; i < COUNT(aims); i++)
        if (text_equal(class, aims[i][0]))
            return aims[i][1];
    return NULL;
}

static void count(json_t *object, const char *key)
{
    json_put_number(object, key, json_get_number(object, key) + 1);
}

static char *describe_outcome(const json_t *attempt)
{
    const json_t *arrival = json_object_get(attempt, "arrival");
    const char *saw = json_get_text(attempt, "probe_saw");
    const char *reason = json_get_text(attempt, "reason");
    const json_t *cause = json_object_get(attempt, "cause");
    if (json_is_object(arrival)) {
        AUTO_FREE char *where = words_of_arrival(arrival);
        AUTO_FREE char *which =
            cause ? xformat(": %s %s to %s", json_get_text(cause, "what"),
                            json_get_text(cause, "values"), json_get_text(cause, "to"))
                  : xstrdup("");
        return xformat("Seen %s%s%s%s.", where, which, *reason ? ", but " : "", reason);
    }
    if (verdict_in(attempt) != VERDICT_HELD)
        return xstrdup(reason);
    return xformat("Nothing arrived.%s%s", *saw ? " The probe saw: " : "", saw);
}

static void explain_attempt(json_t *attempt)
{
    json_t *control = json_object_get(attempt, "control");
    const json_t *arrival = json_object_get(control, "arrival");
    words_put(attempt, "evidence", describe_outcome(attempt));
    words_put(control, "seen", json_is_object(arrival) ? words_of_arrival(arrival) : NULL);
}

/* The worst attempts come first, so that the limit never hides one behind a better one. */
static void explain_probe(json_t *probe, json_t *totals)
{
    json_t *attempts = json_object_get(probe, "attempts"), *attempt;
    json_t *shown = json_ensure(probe, "shown", json_array);
    size_t index;
    json_put_number(probe, "controls", 0);
    for (int verdict = VERDICT_LEAKED; verdict >= 0; verdict--) {
        json_array_foreach (attempts, index, attempt) {
            if ((int)verdict_in(attempt) != verdict)
                continue;
            if (json_array_size(shown) < ATTEMPTS_SHOWN) {
                explain_attempt(attempt);
                json_array_append(shown, attempt);
            } else {
                count(probe, "hidden");
            }
            if (verdict_by_evidence(attempt) == VERDICT_NOT_APPLICABLE ||
                !json_object_get(attempt, "control"))
                continue;
            count(probe, "made");
            count(totals, "attempts");
            if (json_is_object(json_object_get(json_object_get(attempt, "control"), "arrival"))) {
                count(probe, "controls");
                count(totals, "controls");
            }
        }
    }
    json_object_set(probe, "worst", json_array_get(shown, 0));
    if (json_get_number(probe, "made"))
        count(totals, "probes");
}

static void add_tally(json_t *class)
{
    AUTO_BUFFER struct buffer tally = {0};
    for (int verdict = VERDICT_LEAKED; verdict >= 0; verdict--) {
        const json_t *probe;
        size_t index, found = 0;
        json_array_foreach (json_object_get(class, "probes"), index, probe)
            found += (int)verdict_in(probe) == verdict;
        if (found)
            buffer_format(&tally, "%s%zu %s", tally.length ? ", " : "", found,
                          verdict_name((enum verdict)verdict));
    }
    json_put_text(class, "tally", buffer_text(&tally));
}

/* The parts of that. Each takes a view that starts as a copy of the report. */
static void view_add_probes(json_t *view)
{
    json_t *totals = json_pack("{si si si}", "probes", 0, "attempts", 0, "controls", 0);
    json_t *class, *probe, *id;
    size_t i, j;
    json_object_set_new(view, "totals", totals);
    json_array_foreach (json_object_get(view, "classes"), i, class) {
        json_put_text(class, "aim", aim_of(json_get_text(class, "id")));
        add_tally(class);
        json_array_foreach (json_object_get(class, "probes"), j, probe)
            explain_probe(probe, totals);
    }
    json_array_foreach (json_object_get(view, "classes_left_out"), i, id)
        json_array_append_new(
            json_ensure(view, "left_out", json_array),
            json_pack("{sO ss*}", "id", id, "aim", aim_of(json_string_value(id))));
}

/* `reasons` has those of each probe that its acceptance covered. */
static void add_accepted_probes(json_t *view, const json_t *reasons)
{
    json_t *risk;
    size_t index;
    json_array_foreach (json_object_get(view, "accepted_risks"), index, risk) {
        json_t *own = json_object_get(reasons, json_get_text(risk, "probe"));
        const char *probe = json_get_text(risk, "probe");
        words_put(risk, "anchor",
                  text_ends(probe, "*") ? xformat("class-%.*s", (int)strcspn(probe, "."), probe)
                                        : xformat("probe-%s", probe));
        json_object_set(risk, "unproven", own);
        json_object_set_new(risk, "relied_on",
                            json_boolean(own || json_object_get(risk, "channels")));
        if (own)
            json_array_append(json_ensure(view, "accepted_probes", json_array), risk);
    }
}

static void add_leaks(json_t *view)
{
    json_t *leak;
    size_t index;
    json_array_foreach (json_object_get(view, "leaks"), index, leak) {
        words_put(leak, "seen", words_of_arrival(json_object_get(leak, "arrival")));
        json_put_number(leak, "explained",
                        (int64_t)json_array_size(json_object_get(leak, "explains")));
    }
}

static void add_strays(json_t *view)
{
    const json_t *stray;
    size_t index;
    json_array_foreach (json_object_get(view, "strays"), index, stray)
        words_add(view, "stray_packets", json_get_text(stray, "packet"));
}

static void add_reasons(json_t *view)
{
    AUTO_JSON json_t *doubts = json_object();
    AUTO_JSON json_t *untested = json_object();
    AUTO_JSON json_t *inapplicable = json_object();
    AUTO_JSON json_t *accepted = json_object();
    for (struct walk walk = {.report = view}; walk_next(&walk);) {
        const char *reason = json_get_text(walk.attempt, "reason");
        const char *id = json_get_text(walk.probe, "id");
        if (verdict_in(walk.attempt) == VERDICT_INCONCLUSIVE)
            notes_add(doubts, reason, id);
        if (verdict_in(walk.attempt) == VERDICT_NOT_APPLICABLE)
            notes_add(verdict_is_untested(walk.attempt) ? untested : inapplicable, reason, id);
        AUTO_FREE char *whole = xformat("%s.*", json_get_text(walk.class, "id"));
        if (json_object_get(walk.attempt, "in_place_of"))
            words_add(accepted, id, reason);
        if (json_object_get(walk.attempt, "in_place_of") && json_object_get(view, "live") &&
            reason_is_untested(reason))
            words_add(accepted, whole, reason);
        if (verdict_in(walk.class) == VERDICT_NOT_APPLICABLE)
            notes_add(doubts, "no probe of the class applied", json_get_text(walk.class, "id"));
    }
    json_object_set_new(view, "doubts", notes_list(doubts));
    json_object_set_new(view, "untested", notes_list(untested));
    json_object_set_new(view, "inapplicable", notes_list(inapplicable));
    add_accepted_probes(view, accepted);
}

static void add_dates(json_t *view)
{
    const json_t *risk;
    size_t index;
    time_t finished;
    REQUIRE(calendar_parse(json_get_text(view, "finished"), &finished));
    words_put(view, "finished_text",
              xformat("%s %.5s UTC", calendar_day(finished).text,
                      json_get_text(view, "finished") + strlen("YYYY-MM-DDT")));
    json_array_foreach (json_object_get(view, "accepted_risks"), index, risk) {
        const char *first = json_get_text(view, "first_expiry");
        if (!*first || strcmp(json_get_text(risk, "until"), first) < 0)
            json_put_text(view, "first_expiry", json_get_text(risk, "until"));
        AUTO_FREE char *warning = risk_warning(risk, finished);
        if (warning)
            json_add_text(json_ensure(view, "warnings", json_array), warning);
    }
}

json_t *view_make(const struct buffer *text)
{
    struct error error;
    json_t *view;
    REQUIRE(report_parse(text, &view, &error));
    json_put_text(view, "report_digest", digest_of(text->data, text->length).text);
    json_object_set_new(view, "decision", decision_describe(view));
    view_add_probes(view);
    view_add_rules(view);
    view_add_coverage(view);
    view_add_live(view);
    add_leaks(view);
    add_strays(view);
    add_reasons(view);
    add_dates(view);
    return view;
}
