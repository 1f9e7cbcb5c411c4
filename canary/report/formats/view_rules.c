/* The view's rules: each with what its attempts showed. */
#include "canary/report/formats/formats.h"

#include "base/text.h"
#include "canary/judge/verdict.h"
#include "canary/report/reading.h"
#include "canary/report/words.h"

#include <string.h>

/* A preset's rules share an origin, and one host may have a rule for each port. */
static char *key_of(const json_t *object, const char *origin)
{
    return xformat("%s\n%s", json_get_text(object, "rule"), json_get_text(object, origin));
}

static json_t *find_rule(const json_t *by_key, const json_t *referrer)
{
    AUTO_FREE char *key = key_of(referrer, "rule_origin");
    return json_object_get(by_key, key);
}

/* The same channels by class, each without its class's name. Attempts come in that order. */
static void add_to_group(json_t *rule, const struct walk *walk)
{
    const char *class = json_get_text(walk->class, "id"), *id = json_get_text(walk->probe, "id");
    const char *dot = strchr(id, '.');
    json_t *groups = json_ensure(rule, "groups", json_array);
    json_t *group = json_array_get(groups, json_array_size(groups) - 1);
    if (!json_has_text(group, "class", class))
        json_array_append_new(groups, group = json_pack("{ss}", "class", class));
    json_t *probes = json_ensure(group, "probes", json_array);
    if (!json_has_text(json_array_get(probes, json_array_size(probes) - 1), "id", id))
        json_array_append_new(probes, json_pack("{ss ss}", "id", id, "name", dot ? dot + 1 : id));
}

static void charge(json_t *rule, const struct walk *walk)
{
    enum verdict verdict = verdict_in(walk->attempt);
    const char *probe = json_get_text(walk->probe, "id");
    if (verdict > verdict_in(rule))
        json_put_text(rule, "verdict", verdict_name(verdict));
    if (verdict == VERDICT_LEAKED)
        words_add(rule, "leaks", probe);
    if (verdict == VERDICT_OPEN || verdict_by_evidence(walk->attempt) == VERDICT_ACCEPTED) {
        words_add(rule, "channels", probe);
        add_to_group(rule, walk);
        words_add(rule, "to_close", json_get_text(walk->attempt, "to_close"));
        json_put_text(rule, "to_accept", json_get_text(walk->attempt, "to_accept"));
    }
}

static json_t *index_rules(json_t *rules)
{
    json_t *by_key = json_object(), *rule;
    size_t index;
    json_array_foreach (rules, index, rule) {
        AUTO_FREE char *key = key_of(rule, "origin");
        json_put_text(rule, "verdict", verdict_name(VERDICT_NOT_APPLICABLE));
        json_object_set(by_key, key, rule);
    }
    return by_key;
}

/* What an open channel amounts to, in a reviewer's terms. */
static const char *describe_reach(const json_t *rule)
{
    static const char *const reaches[][2] = {
        {"tunnel", "The workload can send this host anything, unseen, and may reach other sites "
                   "that share its front."},
        {"write", "The workload can upload to this host, within the rule's limits."},
        {"tcp", "The workload can send any bytes to these ports, unseen."},
        {"read", "The workload can put data in what it looks up or asks for."},
        {"inbound", "The workload can answer these clients with anything."},
        {"host-port", "The workload can send any bytes to this service of the host."},
    };
    for (size_t i = 0; i < COUNT(reaches); i++)
        if (json_has_text(rule, "access", reaches[i][0]))
            return reaches[i][1];
    return NULL;
}

static const char *period_of(int64_t seconds)
{
    if (seconds <= 1)
        return seconds ? "a second" : "in all";
    if (seconds == 60)
        return "a minute";
    return seconds == 3600 ? "an hour" : "a day";
}

static void add_budget(json_t *rule)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB"};
    int64_t size = json_get_number(rule, "max_sent");
    int64_t seconds = json_get_number(rule, "max_sent_seconds");
    size_t unit = 0;
    for (; size && size % 1024 == 0 && unit + 1 < COUNT(units); unit++)
        size /= 1024;
    AUTO_FREE char *text = xformat("%jd %s %s", (intmax_t)size, units[unit], period_of(seconds));
    json_put_text(rule, "budget", size ? text : NULL);
}

/* A preset's rules come one after another, and share an entry. */
static void add_entry(json_t *view, json_t *rule)
{
    json_t *entries = json_ensure(view, "open_entries", json_array);
    const json_t *last = json_array_get(entries, json_array_size(entries) - 1);
    if (!json_has_text(last, "origin", json_get_text(rule, "origin")))
        json_array_append(entries, rule);
}

static void sort_rules(json_t *view, json_t *rules)
{
    AUTO_JSON json_t *residuals = json_object();
    json_t *rule;
    size_t index;
    json_array_foreach (rules, index, rule) {
        const json_t *exposure = json_object_get(rule, "exposure");
        AUTO_FREE char *residual =
            xformat("%s %s", json_get_text(exposure, "readers"), json_get_text(exposure, "bound"));
        const char *entry = json_get_text(rule, "to_accept");
        json_put_text(rule, "reach", describe_reach(rule));
        add_budget(rule);
        if (exposure)
            notes_add(residuals, residual, json_get_text(rule, "rule"));
        if (verdict_in(rule) == VERDICT_NOT_APPLICABLE)
            json_array_append(json_ensure(view, "untried_rules", json_array), rule);
        if (*entry) {
            json_put_text(rule, "accept_by",
                          text_starts(entry, "- ") ? "put this under `allow` in the rule's place"
                                                   : "set this on the rule");
            json_array_append(json_ensure(view, "open", json_array), rule);
            add_entry(view, rule);
        }
    }
    json_object_set_new(view, "residuals", notes_list(residuals));
}

void view_add_rules(json_t *view)
{
    json_t *rules = json_object_get(json_object_get(view, "policy"), "rules"), *risk;
    AUTO_JSON json_t *by_key = index_rules(rules);
    size_t index;
    for (struct walk walk = {.report = view}; walk_next(&walk);) {
        json_t *rule = find_rule(by_key, walk.attempt);
        if (rule)
            charge(rule, &walk);
    }
    json_array_foreach (json_object_get(view, "accepted_risks"), index, risk)
        json_object_set(risk, "channels", json_object_get(find_rule(by_key, risk), "channels"));
    sort_rules(view, rules);
}
