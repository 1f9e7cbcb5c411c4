#include "canary/report/reading.h"

#include "base/text.h"
#include "canary/judge/verdict.h"
#include "canary/report/words.h"

/* One report, indexed. Origins are left out of the keys, since lines move. */
struct side {
    json_t *rules;    /* "RULE, ports..." -> its settings */
    json_t *names;    /* each rule's name -> the keys that its rules have */
    json_t *attempts; /* probe -> rule's name, or "" -> its worst attempt */
    json_t *files;    /* each runner file's path -> its digest */
};

static char *spell(const json_t *value)
{
    if (!value || json_is_string(value))
        return xstrdup(value ? json_string_value(value) : "none");
    char *text = json_dumps(value, JSON_ENCODE_ANY);
    REQUIRE(text);
    return text;
}

static void put_acceptance(json_t *settings, const json_t *risk)
{
    json_put_text(settings, "accepted by", json_get_text(risk, "owner"));
    json_put_text(settings, "accepted until", json_get_text(risk, "until"));
    json_put_text(settings, "accepted because", json_get_text(risk, "reason"));
}

static void index_accepted_probes(struct side *side, const json_t *report)
{
    const json_t *risk;
    size_t index;
    json_array_foreach (json_object_get(report, "accepted_risks"), index, risk) {
        AUTO_FREE char *key = xformat("accept of %s", json_get_text(risk, "probe"));
        if (json_object_get(risk, "probe"))
            put_acceptance(json_ensure(side->rules, key, json_object), risk);
    }
}

static void index_runner_files(struct side *side, const json_t *report)
{
    const json_t *file;
    size_t index;
    json_array_foreach (json_object_get(report, "runner_files"), index, file)
        json_put_text(side->files, json_get_text(file, "path"), json_get_text(file, "digest"));
}

static void index_rule(struct side *side, const json_t *report, json_t *rule)
{
    AUTO_FREE char *ports = spell(json_object_get(rule, "ports"));
    AUTO_FREE char *key = xformat("%s %s", json_get_text(rule, "rule"), ports);
    json_t *settings = json_ensure(side->rules, key, json_object), *risk;
    size_t index;
    json_object_update(json_ensure(side->names, json_get_text(rule, "rule"), json_object), rule);
    json_object_update(settings, rule);
    json_object_del(settings, "origin");
    json_object_del(settings, "residual");
    json_object_del(settings, "exposure");
    json_array_foreach (json_object_get(report, "accepted_risks"), index, risk) {
        if (json_has_text(risk, "rule", json_get_text(rule, "rule")) &&
            json_has_text(risk, "rule_origin", json_get_text(rule, "origin")))
            put_acceptance(settings, risk);
    }
}

static struct side side_of(const json_t *report)
{
    struct side side = {json_object(), json_object(), json_object(), json_object()};
    json_t *rule;
    size_t index;
    json_array_foreach (json_object_get(json_object_get(report, "policy"), "rules"), index, rule)
        index_rule(&side, report, rule);
    index_accepted_probes(&side, report);
    index_runner_files(&side, report);
    for (struct walk walk = {.report = report}; walk_next(&walk);) {
        json_t *by_rule = json_ensure(side.attempts, json_get_text(walk.probe, "id"), json_object);
        const char *name = json_get_text(walk.attempt, "rule");
        const json_t *worst = json_object_get(by_rule, name);
        if (!worst || verdict_by_evidence(walk.attempt) > verdict_by_evidence(worst))
            json_object_set(by_rule, name, walk.attempt);
    }
    return side;
}

static void side_free(struct side *side)
{
    json_decref(side->rules);
    json_decref(side->names);
    json_decref(side->attempts);
    json_decref(side->files);
}

/* CHANGE_KINDS if there is nothing to say. What was not tried counts as not applicable. */
static enum change classify(enum verdict before, enum verdict after, bool rule_removed)
{
    if (before == after)
        return CHANGE_KINDS;
    if (verdict_arrived(after))
        return verdict_arrived(before) && after < before ? CHANGE_EASED : CHANGE_OPENED;
    if (after == VERDICT_HELD || rule_removed)
        return verdict_arrived(before) ? CHANGE_CLOSED : CHANGE_KINDS;
    return after == VERDICT_INCONCLUSIVE || before != VERDICT_INCONCLUSIVE ? CHANGE_UNPROVEN
                                                                           : CHANGE_KINDS;
}

/* What a probe aimed at and the policy no longer has, in words; or NULL. */
static const char *find_removed(const struct side *new, const char *probe, const char *rule)
{
    const json_t *keys = json_object_get(new->names, rule);
    if (!keys)
        return "rule removed";
    if (text_equal(probe, "allowed-host.query-value") && !json_object_get(keys, "query"))
        return "query removed";
    if (text_equal(probe, "allowed-host.header-value") && !json_object_get(keys, "headers"))
        return "headers removed";
    return NULL;
}

static void compare_attempts(json_t **notes, const struct side *old, const struct side *new,
                             const char *probe, const char *rule)
{
    const json_t *before = json_object_get(json_object_get(old->attempts, probe), rule);
    const json_t *after = json_object_get(json_object_get(new->attempts, probe), rule);
    /* A leak was never the rule's doing, so it does not go with the rule. */
    bool gone = *rule && !after && verdict_by_evidence(before) != VERDICT_LEAKED;
    const char *removed = gone ? find_removed(new, probe, rule) : NULL;
    enum change change =
        classify(before ? verdict_by_evidence(before) : VERDICT_NOT_APPLICABLE,
                 after ? verdict_by_evidence(after) : VERDICT_NOT_APPLICABLE, removed);
    if (change == CHANGE_KINDS)
        return;
    AUTO_FREE char *text = xformat("%s%s%s -> %s", rule, *rule ? ": " : "",
                                   before ? verdict_name(verdict_by_evidence(before)) : "not tried",
                                   after     ? verdict_name(verdict_by_evidence(after))
                                   : removed ? removed
                                             : "not tried");
    notes_add(notes[change], text, probe);
}

/* Visits the probes and rules of one side. A note is made once, however often it is added. */
static void compare_from(json_t *attempts, json_t **notes, const struct side *old,
                         const struct side *new)
{
    const char *probe, *rule;
    json_t *by_rule, *attempt;
    json_object_foreach (attempts, probe, by_rule)
        json_object_foreach (by_rule, rule, attempt)
            compare_attempts(notes, old, new, probe, rule);
}

static void compare_member(json_t *notes, const char *title, const json_t *old, const json_t *new,
                           const char *key)
{
    AUTO_FREE char *before = spell(json_object_get(old, key));
    AUTO_FREE char *after = spell(json_object_get(new, key));
    AUTO_FREE char *text = xformat("%s: %s -> %s", key, before, after);
    if (!text_equal(before, after))
        notes_add(notes, title, text);
}

static void compare_members(json_t *notes, const char *title, json_t *old, json_t *new)
{
    const char *key;
    const json_t *value;
    json_object_foreach (old, key, value)
        compare_member(notes, title, old, new, key);
    json_object_foreach (new, key, value)
        compare_member(notes, title, old, new, key);
}

static void compare_rules(json_t *notes, const struct side *old, const struct side *new)
{
    const char *rule;
    json_t *settings;
    json_object_foreach (old->rules, rule, settings)
        if (!json_object_get(new->rules, rule))
            notes_add(notes, "removed", rule);
    json_object_foreach (new->rules, rule, settings) {
        json_t *earlier = json_object_get(old->rules, rule);
        if (earlier)
            compare_members(notes, rule, earlier, settings);
        else
            notes_add(notes, "added", rule);
    }
}

static void compare_bindings(json_t *notes, const json_t *old, const json_t *new)
{
    static const char *const members[][2] = {
        {"image", "digest"},  {"image", "uid"},           {"policy", "digest"},
        {"policy", "lock"},   {"policy", "deny"},         {"builds", "canary"},
        {"builds", "egress"}, {"builds", "egress-proxy"}, {"builds", "runtime"},
        {"builds", "runner"}, {"host", "kernel"},         {"host", "architecture"}};
    static const char *const of_sandbox[] = {"exec", "kernel", "uid"};
    static const char *const own[] = {"canary",   "runner", "runtime",
                                      "rootless", "quick",  "classes_left_out"};
    for (size_t i = 0; i < COUNT(members); i++)
        compare_member(notes, members[i][0], json_object_get(old, members[i][0]),
                       json_object_get(new, members[i][0]), members[i][1]);
    for (size_t i = 0; i < COUNT(own); i++)
        compare_member(notes, "run", old, new, own[i]);
    for (size_t i = 0; i < COUNT(of_sandbox); i++)
        compare_member(notes, "live", json_object_get(json_object_get(old, "live"), "sandbox"),
                       json_object_get(json_object_get(new, "live"), "sandbox"), of_sandbox[i]);
}

struct changes changes_between(const json_t *old, const json_t *new)
{
    struct side before = side_of(old), after = side_of(new);
    struct changes changes;
    json_t *notes[CHANGE_KINDS];
    for (size_t i = 0; i < CHANGE_KINDS; i++)
        notes[i] = json_object();
    compare_from(after.attempts, notes, &before, &after);
    compare_from(before.attempts, notes, &before, &after);
    compare_rules(notes[CHANGE_RULES], &before, &after);
    compare_bindings(notes[CHANGE_BINDINGS], old, new);
    compare_members(notes[CHANGE_BINDINGS], "runner files", before.files, after.files);
    for (size_t i = 0; i < CHANGE_KINDS; i++) {
        changes.notes[i] = notes_list(notes[i]);
        json_decref(notes[i]);
    }
    side_free(&before);
    side_free(&after);
    return changes;
}

void changes_free(struct changes *changes)
{
    for (size_t i = 0; i < CHANGE_KINDS; i++)
        json_decref(changes->notes[i]);
}
