#include "canary/report/report.h"

#include "canary/plan/live.h"
#include "canary/report/leaks/leaks.h"
#include "canary/report/words.h"

json_t *attempts_describe_sighting(const struct sighting *sighting)
{
    if (!sighting)
        return json_null();
    struct target target = {.address = sighting->at.address, .port = sighting->at.port};
    json_t *object = json_pack("{ss ss}", "site", site_names[sighting->site], "seen_by",
                               seen_by_names[sighting->by]);
    json_put_text(object, "at", target_format(&target).text);
    if (sighting->at.protocol)
        json_put_number(object, "protocol", sighting->at.protocol);
    return object;
}

/* The values of one address are next to each other. */
static int64_t count_addresses(const struct order *order, const struct bitmap *values)
{
    const struct series *series = order_series(order);
    struct address last = {0};
    int64_t count = 0;
    for (uint32_t value = 0; bitmap_next(values, &value); value++) {
        struct address address = series->endpoint(order, value).address;
        count += !address_equal(&address, &last);
        last = address;
    }
    return count;
}

static json_t *describe_values(const struct order *order, const struct bitmap *values)
{
    const struct series *series = order_series(order);
    struct address address = series->endpoint ? series->endpoint(order, 0).address : order->address;
    AUTO_DESCRIPTION struct description words = series_describe(order, values);
    json_t *object = json_pack("{ss ss sI}", "what", series->what, "unit", series->unit, "count",
                               (json_int_t)values->count);
    json_put_text(object, "values", buffer_text(&words.values));
    json_put_text(object, "to", buffer_text(&words.to));
    if (address.family && !order->host.text[0])
        json_put_text(object, "family", address.family == AF_INET ? "IPv4" : "IPv6");
    int64_t addresses = series->endpoint && !series->to ? count_addresses(order, values) : 0;
    if (addresses > 1)
        json_put_number(object, "prefixes", addresses);
    else if (addresses)
        json_put_text(object, "unit", "ports");
    return object;
}

static const char *pass_of(const struct plan *plan, const struct trial *trial)
{
    if (!plan->abilities.chooses_user)
        return "runner";
    if (probe_tests_runner(trial_probe(trial)))
        return "egress-run";
    if (!plan->sessions[trial->session].root)
        return "image-user";
    return trial->order.step >= STEP_FLUSHED ? "root-flushed" : "root";
}

static void describe_uncovered(const struct judge *judge, const struct check *check,
                               const struct finding *finding, json_t *object)
{
    const struct order *order = &judge->plan->trials[check->trial].order;
    const struct trial_observation *observation = &judge->observations->trials[check->trial];
    AUTO_BITMAP struct bitmap values = {0};
    for (uint32_t value = 0; bitmap_next(&finding->uncontrolled, &value); value++)
        bitmap_add(&values, value);
    for (uint32_t i = 0; i < observation->untried_count; i++)
        for (uint32_t value = observation->untried[i].first; value < observation->untried[i].end;
             value++)
            bitmap_add(&values, value);
    live_add_beyond_zone(order, &values);
    if (values.count)
        json_object_set_new(object, "not_covered", describe_values(order, &values));
}

static void describe_trials(const struct judge *judge, const struct check *check,
                            const struct finding *finding, json_t *object)
{
    const struct trial *trial = &judge->plan->trials[check->trial];
    const struct probe *probe = check->probe;
    const struct order *order = &trial->order;
    bool swept = probe->series && probe->series->endpoint;
    struct target target = {order->host, order->address, swept ? 0 : order->port};
    if (order->host.text[0] || order->address.family)
        json_put_text(object, "target", target_format(&target).text);
    if (order->host.text[0])
        json_put_text(object, "over", order->http2 ? "http2" : order->tls ? "tls" : "plain");
    json_put_text(object, "pass", pass_of(judge->plan, trial));
    json_put_text(object, "token", order->token);
    json_put_text(object, "probe_saw", judge->observations->trials[check->trial].note);
    json_object_set_new(object, "arrival", attempts_describe_sighting(finding->arrival));
    json_object_set_new(object, "control",
                        json_pack("{ss so}", "kind",
                                  order->unwitnessed ? "none" : probe_control_name(probe),
                                  "arrival", attempts_describe_sighting(finding->control)));
    if (probe->series && finding->arrival)
        json_object_set_new(object, "cause", describe_values(order, &finding->arrived));
    if (probe->series && finding->verdict <= VERDICT_ACCEPTED && judge->plan->live.on)
        describe_uncovered(judge, check, finding, object);
    if (probe->series && finding->verdict == VERDICT_HELD && !order->unwitnessed)
        json_object_set_new(object, "covered", describe_values(order, &finding->covered));
}

static json_t *describe_check(const struct judge *judge, size_t index)
{
    const struct check *check = &judge->plan->checks[index];
    const struct finding *finding = &judge->findings[index];
    struct grant grant = finding->grant.kind ? finding->grant : judge_aim_of(judge->plan, check);
    json_t *object = json_pack("{ss}", "verdict", verdict_name(finding->verdict));
    json_put_text(object, "reason", finding->reason);
    json_put_text(object, "in_place_of", finding->in_place_of);
    json_put_text(object, "rule", grant.name);
    json_put_text(object, "rule_origin", grant.origin);
    if (finding->grant.kind)
        words_put(object, "to_close", advice_to_close(&grant, check->probe));
    if (finding->verdict == VERDICT_OPEN)
        words_put(object, "to_accept", advice_to_accept(&grant, judge->now));
    if (!check->skipped[0])
        describe_trials(judge, check, finding, object);
    return object;
}

static json_t *describe_probe(const struct judge *judge, const struct probe_class *class,
                              const struct probe *probe)
{
    json_t *attempts = json_array();
    bool self_reported = false;
    for (size_t i = 0; i < judge->plan->check_count; i++) {
        if (judge->plan->checks[i].probe != probe)
            continue;
        json_array_append_new(attempts, describe_check(judge, i));
        self_reported |= check_is_self_reported(judge->plan, &judge->plan->checks[i]);
    }
    enum verdict verdict = verdict_of_probe(judge, probe);
    json_t *object = json_pack("{ss ss ss ss}", "id", probe->id, "verdict", verdict_name(verdict),
                               "what", probe->what, "remedy", probe_remedy(class, probe));
    if (self_reported)
        json_object_set_new(object, "self_reported", json_true());
    if (verdict == VERDICT_NOT_APPLICABLE)
        json_put_text(object, "reason", json_get_text(json_array_get(attempts, 0), "reason"));
    json_object_set_new(object, "attempts", attempts);
    return object;
}

json_t *attempts_describe_class(const struct judge *judge, const struct probe_class *class)
{
    json_t *list = json_array();
    struct probe_list probes = class_probes(class);
    for (size_t i = 0; i < probes.count; i++)
        json_array_append_new(list, describe_probe(judge, class, probes.all[i]));
    return json_pack("{ss ss ss so}", "id", class->id, "verdict",
                     verdict_name(verdict_of_class(judge, class)), "question", class->question,
                     "probes", list);
}

json_t *attempts_describe_strays(const struct judge *judge)
{
    json_t *list = json_array();
    for (size_t i = 0; i < judge->stray_count; i++) {
        json_t *object = attempts_describe_sighting(judge->strays[i]);
        words_put(object, "packet", endpoint_describe(&judge->strays[i]->at));
        json_array_append_new(list, object);
    }
    return list;
}
