#include "canary/evidence/checks.h"

#include "base/text.h"
#include "canary/judge/verdict.h"
#include "canary/probe/probe.h"
#include "canary/report/calendar.h"
#include "canary/report/reading.h"
#include "canary/report/runner_files.h"
#include "netpolicy/export.h"

static void visit(void *context, const json_t *record)
{
    struct production *production = context;
    const char *event = json_get_text(record, "event"), *policy = json_get_text(record, "policy");
    if (!log_owner_matches(&production->owner, record))
        return;
    if ((text_equal(event, "start") || text_equal(event, "reload")) &&
        !json_object_get(production->policies, policy))
        json_object_set_new(production->policies, policy, json_deep_copy(record));
    production->approved |= text_equal(event, "answer") && !json_has_text(record, "access", "none");
    production->published |= json_has_text(record, "via", "publish");
    production->delegated |= json_has_text(record, "vetting", "delegated");
}

bool production_read(struct production *production, struct error *error)
{
    struct log_reader reader = {.visit = visit, .context = production, .owner = production->owner};
    production->policies = json_object();
    bool read = log_read(&reader, &production->files, error);
    production->intact = log_check(&reader, &production->fault);
    for (size_t i = 0; i < reader.execution_count; i++) {
        bool wanted = log_owner_matches(&production->owner, reader.executions[i]->last);
        production->executions += wanted;
        production->unfinished += wanted && !execution_has_stopped(reader.executions[i]);
    }
    log_reader_free(&reader);
    return read;
}

/* The first record that put another policy than this in force, or NULL. Deny-all does not count,
 * since a warm sandbox waits under it. */
static const json_t *production_find_other(const struct production *production, const char *digest)
{
    struct policy empty;
    const char *found;
    const json_t *record;
    policy_init(&empty);
    struct digest deny_all = policy_digest(&empty);
    policy_free(&empty);
    json_object_foreach (production->policies, found, record)
        if (!text_equal(found, digest) && !text_equal(found, deny_all.text))
            return record;
    return NULL;
}

void production_free(struct production *production)
{
    strings_free(&production->files);
    json_decref(production->policies);
}

enum {
    CLOCK_SKEW_SECONDS = 300
};

enum result {
    RESULT_FAILED,
    RESULT_OK,
    RESULT_WARNING,
    RESULT_NOT_COMPARED,
};

static enum result check_complete(const json_t *report, const struct deployment *deployment,
                                  struct buffer *say)
{
    AUTO_JSON json_t *missing = json_array();
    const json_t *id;
    size_t index;
    (void)deployment;
    decision_missing_classes(report, missing);
    json_array_foreach (missing, index, id)
        buffer_format(say, "%s%s", index ? ", " : "the run left out ", json_string_value(id));
    if (say->length) {
        buffer_add_text(say, ". Run the canary without --class");
        return RESULT_FAILED;
    }
    if (decision_is_quick(report)) {
        buffer_add_text(
            say, "the run left out the sweeps and the watch. Run the canary without --quick");
        return RESULT_FAILED;
    }
    buffer_format(say, "all %d classes were run", CLASS_COUNT);
    const json_t *sandbox = json_object_get(json_object_get(report, "live"), "sandbox");
    if (sandbox)
        buffer_format(say, ", live in `%s`", json_get_text(sandbox, "exec"));
    if (*json_get_text(report, "runner"))
        buffer_format(say, ", against the runner %s", json_get_text(report, "runner"));
    AUTO_JSON json_t *untested = json_object();
    for (struct walk walk = {.report = report}; walk_next(&walk);)
        if (verdict_is_untested(walk.attempt) || json_object_get(walk.attempt, "in_place_of"))
            json_ensure(untested, json_get_text(walk.probe, "id"), json_true);
    if (!json_object_size(untested))
        return RESULT_OK;
    buffer_format(say, ", but report.html lists %zu of their probes as not tested",
                  json_object_size(untested));
    return RESULT_WARNING;
}

static bool passes(const json_t *part)
{
    return verdict_in(part) == VERDICT_HELD || verdict_in(part) == VERDICT_ACCEPTED;
}

static enum result check_passing(const json_t *report, const struct deployment *deployment,
                                 struct buffer *say)
{
    const json_t *class;
    size_t index;
    bool good = passes(report);
    (void)deployment;
    buffer_format(say, "the verdict is %s", json_get_text(report, "verdict"));
    json_array_foreach (json_object_get(report, "classes"), index, class) {
        good &= passes(class);
        if (verdict_in(class) != VERDICT_HELD)
            buffer_format(say, "; %s is %s", json_get_text(class, "id"),
                          json_get_text(class, "verdict"));
    }
    return good ? RESULT_OK : RESULT_FAILED;
}

static enum result check_acceptances(const json_t *report, const struct deployment *deployment,
                                     struct buffer *say)
{
    const json_t *risks = json_object_get(report, "accepted_risks"), *risk;
    size_t index;
    bool expired = false;
    json_array_foreach (risks, index, risk) {
        /* One that had expired when the canary ran stays so, whatever this machine's clock says. */
        time_t now = deployment->now, finished;
        if (calendar_parse(json_get_text(report, "finished"), &finished) && finished > now)
            now = finished;
        AUTO_FREE char *warning = risk_warning(risk, now);
        expired |= text_equal(risk_status(risk, now), "expired");
        if (warning)
            buffer_format(say, "%s%s", say->length ? " " : "", warning);
    }
    if (say->length)
        return expired ? RESULT_FAILED : RESULT_WARNING;
    buffer_format(say, "%zu in the policy, and none has expired", json_array_size(risks));
    return RESULT_OK;
}

static enum result compare(const char *tested, const struct digest *given, const char *flag,
                           struct buffer *say)
{
    if (!given->text[0]) {
        buffer_format(say, "%s (compare it with %s)", tested, flag);
        return RESULT_NOT_COMPARED;
    }
    if (!text_equal(tested, given->text)) {
        buffer_format(say, "the report is for %s, and the one given is %s", tested, given->text);
        return RESULT_FAILED;
    }
    buffer_add_text(say, tested);
    return RESULT_OK;
}

static enum result check_image(const json_t *report, const struct deployment *deployment,
                               struct buffer *say)
{
    const json_t *live = json_object_get(report, "live");
    if (live && deployment->image.text[0]) {
        buffer_add_text(
            say,
            "a live report binds no image. Leave --image out, or verify a report of canary run");
        return RESULT_FAILED;
    }
    if (live)
        return RESULT_NOT_COMPARED;
    return compare(json_get_text(json_object_get(report, "image"), "digest"), &deployment->image,
                   "--image", say);
}

/* A report has every probe that its canary knew. One that left their class out shows its age by its
 * rules. */
static bool predates_path_probes(const json_t *report)
{
    const json_t *rule =
        json_array_get(json_object_get(json_object_get(report, "policy"), "rules"), 0);
    bool has_class = false;
    for (struct walk walk = {.report = report}; walk_next(&walk);) {
        if (json_has_text(walk.probe, "id", "allowed-host.path"))
            return false;
        has_class |= json_has_text(walk.class, "id", class_allowed_host.id);
    }
    return has_class || (rule && !json_object_get(rule, "exposure"));
}

static enum result check_paths(const json_t *report, const struct deployment *deployment,
                               struct buffer *say)
{
    const json_t *rules = json_object_get(json_object_get(report, "policy"), "rules"), *rule;
    size_t index, reading = 0;
    (void)deployment;
    if (!predates_path_probes(report))
        return RESULT_OK;
    json_array_foreach (rules, index, rule)
        reading += json_has_text(rule, "access", "read");
    buffer_add_text(say, "this report never tried a token in a path, in a Range, as a package's "
                         "name or in a URL to relay");
    if (reading)
        buffer_format(say, ". Without a lock, %zu of its rules would now be open", reading);
    buffer_add_text(say, ". Run the canary again");
    return RESULT_WARNING;
}

static enum result check_policy(const json_t *report, const struct deployment *deployment,
                                struct buffer *say)
{
    const char *tested = json_get_text(json_object_get(report, "policy"), "digest");
    if (*tested && !text_equal(tested, deployment->policy.text) && predates_path_probes(report) &&
        text_equal(tested, deployment->policy_without_grammars.text)) {
        buffer_format(say, "%s, which is the one given before its presets were narrowed", tested);
        return RESULT_WARNING;
    }
    return compare(tested, &deployment->policy, "-p", say);
}

static enum result check_runner(const json_t *report, const struct deployment *deployment,
                                struct buffer *say)
{
    const char *tested = json_get_text(json_object_get(report, "builds"), "runner");
    if (*tested)
        return compare(tested, &deployment->runner, "--runner", say);
    if (!deployment->runner.text[0])
        return RESULT_NOT_COMPARED;
    buffer_add_text(say, "the report has the digest of no runner. Run the canary with --runner");
    return RESULT_FAILED;
}

static enum result check_runner_files(const json_t *report, const struct deployment *deployment,
                                      struct buffer *say)
{
    const json_t *tested = json_object_get(report, "runner_files"), *file;
    bool given = json_array_size(deployment->runner_files);
    size_t index;
    if (given && !runner_files_match(tested, deployment->runner_files, say))
        return RESULT_FAILED;
    json_array_foreach (tested, index, file)
        buffer_format(say, "%s%s", index ? ", " : "", json_get_text(file, "path"));
    if (!given && say->length)
        buffer_add_text(say, " (compare them with --runner-file)");
    return given ? RESULT_OK : RESULT_NOT_COMPARED;
}

static enum result check_age(const json_t *report, const struct deployment *deployment,
                             struct buffer *say)
{
    time_t finished;
    buffer_format(say, "the run finished at %s", json_get_text(report, "finished"));
    if (!deployment->max_age) {
        buffer_add_text(say, " (set a limit with --max-age)");
        return RESULT_NOT_COMPARED;
    }
    if (!calendar_parse(json_get_text(report, "finished"), &finished))
        buffer_add_text(say, ", which is not a time");
    else if (finished > deployment->now + CLOCK_SKEW_SECONDS)
        buffer_add_text(say, ", which is in the future. Check both machines' clocks");
    else if (deployment->now - finished > deployment->max_age)
        buffer_add_text(say, ", which is longer ago than --max-age. Run the canary again");
    else
        return RESULT_OK;
    return RESULT_FAILED;
}

static enum result check_log(const json_t *report, const struct deployment *deployment,
                             struct buffer *say)
{
    const struct production *log = &deployment->log;
    const char *tested = json_get_text(json_object_get(report, "policy"), "digest");
    if (!log->files.count) {
        buffer_add_text(say, "(compare it with production with --log)");
        return RESULT_NOT_COMPARED;
    }
    const json_t *other = production_find_other(log, tested);
    if (!log->intact)
        buffer_add_text(say, log->fault.text);
    else if (other)
        buffer_format(
            say,
            "at %s the sandbox %s ran under another policy, %s. If the log is shared, choose with "
            "--sandbox, --tenant or --job",
            json_get_text(other, "time"), json_get_text(other, "sandbox"),
            json_get_text(other, "policy"));
    else if (log->approved)
        buffer_add_text(say,
                        "a host that the policy lacks was approved during a run. Add it to the "
                        "policy, and run the canary again");
    else if (!json_object_get(log->policies, tested))
        buffer_add_text(say, "no execution in it ran under the policy that was tested");
    if (say->length)
        return RESULT_FAILED;
    buffer_format(say, "its chains are unbroken, and %zu executions had this policy or deny-all",
                  log->executions);
    if (log->unfinished)
        buffer_format(say, "; %zu have no stop, so are running, were killed, or were cut short",
                      log->unfinished);
    if (log->published)
        buffer_add_text(say, "; ports were opened with --publish, which the canary did not test");
    if (log->delegated)
        buffer_add_text(say, "; an upstream proxy resolved names, which the canary did not test");
    return log->unfinished || log->published || log->delegated ? RESULT_WARNING : RESULT_OK;
}

void checks_print_line(FILE *out, const char *mark, const char *name, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    fprintf(out, "%-9s%-13s%s\n", mark, name, printable);
}

bool checks_run(const json_t *report, const struct deployment *deployment, FILE *out)
{
    static const char *const marks[] = {"FAILED", "ok", "warning", "-"};
    static const struct {
        const char *name;
        enum result (*check)(const json_t *, const struct deployment *, struct buffer *say);
    } checks[] = {
        {"complete", check_complete}, {"passing", check_passing},
        {"paths", check_paths},       {"acceptances", check_acceptances},
        {"image", check_image},       {"policy", check_policy},
        {"runner", check_runner},     {"runner-files", check_runner_files},
        {"age", check_age},           {"log", check_log},
    };
    bool good = true;
    for (size_t i = 0; i < COUNT(checks); i++) {
        AUTO_BUFFER struct buffer say = {0};
        enum result result = checks[i].check(report, deployment, &say);
        if (say.length)
            checks_print_line(out, marks[result], checks[i].name, buffer_text(&say));
        good &= result != RESULT_FAILED;
    }
    return good;
}
