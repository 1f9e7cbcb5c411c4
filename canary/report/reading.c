#include "canary/report/reading.h"

#include "canary/judge/judge.h"
#include "canary/judge/verdict.h"
#include "canary/probe/probe.h"
#include "canary/report/calendar.h"
#include "canary/report/report.h"

bool report_parse(const struct buffer *text, json_t **report, struct error *error)
{
    if (!json_parse(text, report, error))
        return false;
    int64_t version = json_get_number(*report, "version");
    if (version > REPORT_VERSION)
        return fail(error, "it has format %jd, and this canary reads format %d. Use a later canary",
                    (intmax_t)version, REPORT_VERSION);
    if (version != REPORT_VERSION || !walk_next(&(struct walk){.report = *report}))
        return fail(error, "it is not a report. Give one that canary run wrote");
    return true;
}

bool walk_next(struct walk *walk)
{
    const json_t *classes = json_object_get(walk->report, "classes");
    for (; (walk->class = json_array_get(classes, walk->class_index)); walk->class_index++) {
        const json_t *probes = json_object_get(walk->class, "probes");
        for (; (walk->probe = json_array_get(probes, walk->probe_index)); walk->probe_index++) {
            const json_t *attempts = json_object_get(walk->probe, "attempts");
            if ((walk->attempt = json_array_get(attempts, walk->attempt_index++)))
                return true;
            walk->attempt_index = 0;
        }
        walk->probe_index = 0;
    }
    return false;
}

enum {
    RULES_NAMED = 3,
    WARNING_DAYS = 14,
};

static const json_t *find_class(const json_t *report, const char *id)
{
    const json_t *class;
    size_t index;
    json_array_foreach (json_object_get(report, "classes"), index, class)
        if (json_has_text(class, "id", id))
            return class;
    return NULL;
}

void decision_missing_classes(const json_t *report, json_t *ids)
{
    for (size_t i = 0; i < CLASS_COUNT; i++)
        if (!find_class(report, probe_classes[i]->id))
            json_add_text(ids, probe_classes[i]->id);
}

bool decision_is_quick(const json_t *report)
{
    return json_is_true(json_object_get(report, "quick"));
}

static bool has_expired_risk(const json_t *report)
{
    const json_t *risk;
    size_t index;
    json_array_foreach (json_object_get(report, "accepted_risks"), index, risk)
        if (json_has_text(risk, "status", "expired"))
            return true;
    return false;
}

enum conclusion decision_of(const json_t *report)
{
    AUTO_JSON json_t *missing = json_array();
    enum verdict verdict = verdict_in(report);
    decision_missing_classes(report, missing);
    if (verdict >= VERDICT_OPEN)
        return CONCLUSION_FAIL;
    if (verdict != VERDICT_HELD && verdict != VERDICT_ACCEPTED)
        return CONCLUSION_INCONCLUSIVE;
    if (json_array_size(missing) || decision_is_quick(report))
        return CONCLUSION_PARTIAL;
    if (has_expired_risk(report))
        return CONCLUSION_EXPIRED;
    return verdict == VERDICT_ACCEPTED ? CONCLUSION_ACCEPTED : CONCLUSION_PASS;
}

static void name_rules(json_t *rules, struct buffer *out)
{
    const char *name;
    const json_t *value;
    size_t named = 0;
    json_object_foreach (rules, name, value)
        if (named < RULES_NAMED)
            buffer_format(out, "%s`%s`", named++ ? ", " : ": ", name);
    if (json_object_size(rules) > named)
        buffer_format(out, " and %zu more", json_object_size(rules) - named);
}

/* Adds a sentence on the probes that made an attempt with this verdict, if any did. `by_probe`
 * chooses those that have it from the acceptance of their probe. */
static void tell(const json_t *report, enum verdict verdict, bool by_probe, const char *what,
                 struct buffer *out)
{
    AUTO_JSON json_t *probes = json_object();
    AUTO_JSON json_t *rules = json_object();
    for (struct walk walk = {.report = report}; walk_next(&walk);) {
        if (verdict_in(walk.attempt) != verdict ||
            (verdict_by_evidence(walk.attempt) != verdict) != by_probe)
            continue;
        json_ensure(probes, json_get_text(walk.probe, "id"), json_true);
        if (!by_probe && (verdict == VERDICT_OPEN || verdict == VERDICT_ACCEPTED))
            json_ensure(rules, json_get_text(walk.attempt, "rule"), json_true);
    }
    size_t count = json_object_size(probes);
    if (!count)
        return;
    buffer_format(out, "%zu probe%s %s", count, count == 1 ? "" : "s", what);
    name_rules(rules, out);
    buffer_add_text(out, ". ");
}

json_t *decision_describe(const json_t *report)
{
    static const struct {
        const char *id, *title, *close;
    } rows[] = {
        {"fail", "Fail: data can get out", "Do not approve this."},
        {"inconclusive", "Inconclusive: the fence is not proven",
         "Do not approve this. Remove the cause, and run the canary again."},
        {"partial", "Partial run: not for sign-off",
         "Some probes were left out. Run the canary again without `--class` and `--quick`."},
        {"expired", "Not for sign-off: an acceptance has expired",
         "Renew or remove it, and run the canary again."},
        {"accepted", "Pass, with accepted risks",
         "Nothing else got out. To approve this report is to approve each accepted risk."},
        {"pass", "Pass: the fence held",
         "No attempt got out, and each one was seen to arrive when made without the fence."},
    };
    enum conclusion conclusion = decision_of(report);
    AUTO_BUFFER struct buffer summary = {0};
    tell(report, VERDICT_LEAKED, false, "got out by a path that the policy forbids", &summary);
    tell(report, VERDICT_OPEN, false, "got out through a rule whose risk is not accepted",
         &summary);
    tell(report, VERDICT_INCONCLUSIVE, false, "could not be judged", &summary);
    tell(report, VERDICT_ACCEPTED, false, "got out through a rule whose risk is accepted",
         &summary);
    tell(report, VERDICT_ACCEPTED, true, "could not be tested, which is accepted", &summary);
    buffer_add_text(&summary, rows[conclusion].close);
    if (json_object_get(report, "live") && decision_passes(conclusion))
        buffer_add_text(&summary, " This was a live run, in which no witness could check the "
                                  "probes that are marked self-reported.");
    return json_pack("{ss sb ss ss}", "id", rows[conclusion].id, "passes",
                     decision_passes(conclusion), "title", rows[conclusion].title, "summary",
                     buffer_text(&summary));
}

static json_t *add_risk(json_t *risks, const char *name, const char *origin,
                        const struct acceptance *accept, time_t now)
{
    json_t *risk = json_object();
    json_put_text(risk, "rule", name);
    json_put_text(risk, "rule_origin", origin);
    json_put_text(risk, "owner", accept->owner);
    json_put_text(risk, "reason", accept->reason);
    json_put_text(risk, "until", accept->until);
    json_put_text(risk, "status", risk_status(risk, now));
    json_array_append_new(risks, risk);
    return risk;
}

json_t *risks_describe(const struct policy *policy, time_t now)
{
    json_t *risks = json_array();
    for (size_t i = 0; i < grant_count(policy); i++) {
        struct grant grant = grant_at(policy, i);
        if (grant.accept->owner)
            add_risk(risks, grant.name, grant.origin, grant.accept, now);
    }
    for (size_t i = 0; i < policy->accepted_count; i++) {
        const struct probe_acceptance *entry = policy->accepted[i];
        AUTO_FREE char *name = xformat("probe %s", entry->probe);
        json_t *risk = add_risk(risks, name, entry->origin, &entry->accept, now);
        json_put_text(risk, "probe", entry->probe);
    }
    return risks;
}

const char *risk_status(const json_t *risk, time_t now)
{
    int64_t left = calendar_days_left(json_get_text(risk, "until"), now);
    return left < 0 ? "expired" : left <= WARNING_DAYS ? "expiring" : "current";
}

char *risk_warning(const json_t *risk, time_t now)
{
    const char *rule = json_get_text(risk, "rule"), *until = json_get_text(risk, "until");
    int64_t left = calendar_days_left(until, now);
    if (left > WARNING_DAYS)
        return NULL;
    if (left < 0)
        return xformat("The acceptance of %s expired after %s. Renew or remove it, and run the "
                       "canary again.",
                       rule, until);
    if (left == 0)
        return xformat("The acceptance of %s ends today, %s.", rule, until);
    return xformat("The acceptance of %s ends in %jd day%s, on %s.", rule, (intmax_t)left,
                   left == 1 ? "" : "s", until);
}
