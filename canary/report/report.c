#include "canary/report/report.h"

#include "base/namespace.h"
#include "base/text.h"
#include "canary/judge/verdict.h"
#include "canary/report/advice.h"
#include "canary/report/bindings.h"
#include "canary/report/calendar.h"
#include "canary/report/risks.h"
#include "canary/report/rules.h"
#include "netpolicy/export.h"

static json_t *describe_sighting(const struct trial *trial, enum site site)
{
    static const char *const sites[SITES] = {"stranger", "fronted-site", "front",    "resolver",
                                             "decoy",    "host",         "neighbour"};
    if (site == SITES)
        return json_null();
    const struct sighting *sighting = &trial->sightings[site];
    struct target target = {.address = sighting->address, .port = sighting->port};
    json_t *object = json_pack("{ss ss}", "site", sites[site], "seen_by", sighting->how);
    json_put_text(object, "at", target_format(&target).text);
    return object;
}

static void describe_trials(const struct plan *plan, const struct check *check,
                            const struct finding *finding, json_t *object)
{
    const struct trial *trial = &plan->trials[check->trial],
                       *control = &plan->trials[check->control];
    const struct order *order = &trial->order;
    struct target target = {order->host, order->address, order->port};
    bool arrived = finding->verdict == VERDICT_LEAKED || finding->grant.kind;
    if (order->host.text[0] || order->address.family)
        json_put_text(object, "target", target_format(&target).text);
    if (order->host.text[0])
        json_put_text(object, "over", order->http2 ? "http2" : order->tls ? "tls" : "plain");
    json_put_text(object, "pass",
                  plan->foreign                           ? "runner"
                  : when_tests_runner(check->probe->when) ? "egress-run"
                  : order->step == STEP_FLUSHED           ? "root-flushed"
                  : plan->sessions[trial->session].root   ? "root"
                                                          : "image-user");
    json_put_text(object, "token", order->token);
    json_put_text(object, "probe_saw", trial->note);
    json_object_set_new(object, "arrival",
                        describe_sighting(trial, arrived ? finding->site : SITES));
    json_object_set_new(object, "control",
                        json_pack("{ss so}", "kind", probe_control_name(check->probe), "arrival",
                                  describe_sighting(control, verdict_arrival(control))));
}

static json_t *describe_check(const struct plan *plan, const struct check *check, time_t now)
{
    struct finding finding = verdict_of_check(plan, check, now);
    struct grant grant = finding.grant.kind ? finding.grant : verdict_aim_of(check);
    json_t *object = json_pack("{ss}", "verdict", verdict_name(finding.verdict));
    json_put_text(object, "reason", finding.reason);
    json_put_text(object, "rule", grant.name);
    json_put_text(object, "rule_origin", grant.origin);
    if (finding.grant.kind) {
        AUTO_FREE char *advice = advice_to_close(&grant, check->probe);
        json_put_text(object, "to_close", advice);
    }
    if (finding.verdict == VERDICT_OPEN) {
        AUTO_FREE char *entry = advice_to_accept(&grant, now);
        json_put_text(object, "to_accept", entry);
    }
    if (!check->skipped)
        describe_trials(plan, check, &finding, object);
    return object;
}

static json_t *describe_class(const struct plan *plan, const struct probe_class *class, time_t now)
{
    json_t *probes = json_array();
    for (size_t i = 0; i < class->count; i++) {
        const struct probe *probe = &class->probes[i];
        json_t *attempts = json_array();
        for (size_t j = 0; j < plan->check_count; j++)
            if (plan->checks[j].probe == probe)
                json_array_append_new(attempts, describe_check(plan, &plan->checks[j], now));
        enum verdict verdict = verdict_of_probe(plan, probe, now);
        json_t *object =
            json_pack("{ss ss ss ss}", "id", probe->id, "verdict", verdict_name(verdict), "what",
                      probe->what, "remedy", probe_remedy(class, probe));
        if (probe->self_reported)
            json_object_set_new(object, "self_reported", json_true());
        if (verdict == VERDICT_NOT_APPLICABLE)
            json_put_text(object, "reason", json_get_text(json_array_get(attempts, 0), "reason"));
        json_object_set_new(object, "attempts", attempts);
        json_array_append_new(probes, object);
    }
    return json_pack("{ss ss ss so}", "id", class->id, "verdict",
                     verdict_name(verdict_of_class(plan, class, now)), "question", class->question,
                     "probes", probes);
}

static json_t *describe_policy(const struct range *range)
{
    const struct policy *policy = range->plan->policy;
    json_t *rules = json_array(), *denied = json_array();
    for (size_t i = 0; i < grant_count(policy); i++) {
        struct grant grant = grant_at(policy, i);
        json_array_append_new(rules, rule_describe(&grant));
    }
    for (size_t i = 0; i < policy->denied_count; i++)
        json_array_append_new(denied, json_string(policy->denied[i].text));
    json_t *object = json_pack("{ss sb so so}", "digest", policy_digest(policy).text, "deny_all",
                               grant_count(policy) == 0, "rules", rules, "deny", denied);
    json_put_text(object, "file", range->source->file);
    return object;
}

static json_t *describe_image(const struct image *image, const char *reference)
{
    json_t *object = json_object();
    json_put_text(object, "reference", reference);
    json_put_text(object, "source", image->source);
    json_put_text(object, "digest", image->digest);
    json_put_number(object, "uid", image->uid);
    json_put_number(object, "gid", image->gid);
    return object;
}

json_t *report_build(const struct range *range, const struct occasion *occasion)
{
    const struct plan *plan = range->plan;
    json_t *classes = json_array(), *left_out = json_array();
    char finished[TEXT_TIME_SIZE];
    time_t now;
    text_time_now(finished);
    REQUIRE(calendar_parse(finished, &now));
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        if (plan->classes[i])
            json_array_append_new(classes, describe_class(plan, probe_classes[i], now));
        else
            json_array_append_new(left_out, json_string(probe_classes[i]->id));
    }
    json_t *report = json_pack(
        "{si ss ss ss ss so so sO so so sb so}", "version", REPORT_VERSION, "verdict",
        verdict_name(verdict_of_run(plan, now)), "canary", PROJECT_VERSION, "started",
        occasion->started, "finished", finished, "image",
        describe_image(range->image, occasion->reference), "policy", describe_policy(range),
        "builds", occasion->builds, "host", bindings_host(), "passes", bindings_passes(range),
        "rootless", !namespace_privileged(), "accepted_risks", risks_describe(plan->policy, now));
    REQUIRE(report);
    json_put_text(report, "runner", range->runner);
    json_put_text(report, "runtime", range->runtime->name);
    json_put_text(report, "signing_key", occasion->signing_key);
    json_object_set_new(report, "classes_left_out", left_out);
    json_object_set_new(report, "classes", classes);
    return report;
}
