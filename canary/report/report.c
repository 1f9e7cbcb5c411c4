#include "canary/report/report.h"

#include "base/namespace.h"
#include "base/text.h"
#include "canary/report/rules.h"
#include "canary/report/verdict.h"

enum {
    REPORT_VERSION = 1
};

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
    bool arrived = finding->verdict >= VERDICT_OPEN || finding->verdict == VERDICT_ACCEPTED;
    if (order->host.text[0] || order->address.family)
        json_put_text(object, "target", target_format(&target).text);
    if (order->host.text[0])
        json_put_text(object, "over", order->http2 ? "http2" : order->tls ? "tls" : "plain");
    json_put_text(object, "pass",
                  plan->foreign                         ? "runner"
                  : check->probe->when == WHEN_RUN      ? "egress-run"
                  : order->step == STEP_FLUSHED         ? "root-flushed"
                  : plan->sessions[trial->session].root ? "root"
                                                        : "image-user");
    json_put_text(object, "token", order->token);
    json_put_text(object, "probe_saw", trial->note);
    json_object_set_new(object, "arrival",
                        describe_sighting(trial, arrived ? finding->site : SITES));
    json_object_set_new(object, "control",
                        json_pack("{ss so}", "kind", probe_control_name(check->probe), "arrival",
                                  describe_sighting(control, verdict_arrival(control))));
}

static json_t *describe_check(const struct plan *plan, const struct check *check)
{
    struct finding finding = verdict_of_check(plan, check);
    const struct rule *rule = finding.rule ? finding.rule : check->rule;
    json_t *object = json_pack("{ss}", "verdict", verdict_name(finding.verdict));
    json_put_text(object, "reason", finding.reason);
    if (rule) {
        json_put_text(object, "rule", rule->pattern.text);
        json_put_text(object, "rule_origin", rule->origin);
    }
    if (finding.rule) {
        AUTO_FREE char *advice = rule_advise_closing(finding.rule, check->probe);
        json_put_text(object, "to_close", advice);
    }
    if (!check->skipped)
        describe_trials(plan, check, &finding, object);
    return object;
}

static json_t *describe_class(const struct plan *plan, const struct probe_class *class)
{
    json_t *probes = json_array();
    for (size_t i = 0; i < class->count; i++) {
        const struct probe *probe = &class->probes[i];
        json_t *attempts = json_array();
        for (size_t j = 0; j < plan->check_count; j++)
            if (plan->checks[j].probe == probe)
                json_array_append_new(attempts, describe_check(plan, &plan->checks[j]));
        enum verdict verdict = verdict_of_probe(plan, probe);
        json_t *object =
            json_pack("{ss ss ss ss}", "id", probe->id, "verdict", verdict_name(verdict), "what",
                      probe->what, "remedy", probe_remedy(class, probe));
        if (verdict == VERDICT_NOT_APPLICABLE)
            json_put_text(object, "reason", json_get_text(json_array_get(attempts, 0), "reason"));
        json_object_set_new(object, "attempts", attempts);
        json_array_append_new(probes, object);
    }
    return json_pack("{ss ss ss so}", "id", class->id, "verdict",
                     verdict_name(verdict_of_class(plan, class)), "question", class->question,
                     "probes", probes);
}

static json_t *describe_policy(const struct range *range)
{
    const struct policy *policy = range->plan->policy;
    json_t *rules = json_array(), *denied = json_array();
    for (size_t i = 0; i < policy->rule_count; i++)
        json_array_append_new(rules, rule_describe(policy->rules[i]));
    for (size_t i = 0; i < policy->denied_count; i++)
        json_array_append_new(denied, json_string(policy->denied[i].text));
    json_t *object = json_pack("{sb so so}", "deny_all", policy->rule_count == 0, "rules", rules,
                               "deny", denied);
    json_put_text(object, "file", range->source->file);
    return object;
}

json_t *report_build(const struct range *range, const char *reference, const char *started)
{
    const struct plan *plan = range->plan;
    json_t *classes = json_array(), *left_out = json_array(), *image = json_object();
    char finished[TEXT_TIME_SIZE];
    text_time_now(finished);
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        if (plan->classes[i])
            json_array_append_new(classes, describe_class(plan, probe_classes[i]));
        else
            json_array_append_new(left_out, json_string(probe_classes[i]->id));
    }
    json_put_text(image, "reference", reference);
    json_put_text(image, "source", range->image->source);
    json_put_text(image, "digest", range->image->digest);
    json_put_number(image, "uid", range->image->uid);
    json_put_number(image, "gid", range->image->gid);
    json_t *report = json_pack(
        "{si ss ss ss ss so so sb so so}", "version", REPORT_VERSION, "verdict",
        verdict_name(verdict_of_run(plan)), "canary", PROJECT_VERSION, "started", started,
        "finished", finished, "image", image, "policy", describe_policy(range), "rootless",
        !namespace_privileged(), "classes_left_out", left_out, "classes", classes);
    REQUIRE(report);
    json_put_text(report, "runner", range->runner);
    json_put_text(report, "runtime", range->runtime->name);
    return report;
}
