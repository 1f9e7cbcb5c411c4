#include "canary/commands/test_command.h"

#include "base/os/signals.h"
#include "canary/report/calendar.h"
#include "canary/report/formats/formats.h"
#include "canary/report/report.h"

#include <stdlib.h>

enum {
    WATCH_SECONDS = 11,
    WATCH_SECONDS_MAX = 3000
};

void test_command_begin(struct test_command *command)
{
    *command = (struct test_command){.plan.policy = &command->policy, .status = EXIT_BAD_INPUT};
    policy_init(&command->policy);
    interrupts_defer();
}

bool test_command_flag(struct test_command *command, struct args *args)
{
    return policy_source_flag(&command->source, args) || args_once(args, "--out", &command->out) ||
           args_once(args, "--key", &command->key_file) ||
           args_flag(args, "--quick", &command->plan.quick) ||
           args_once(args, "--watch", &command->watch) ||
           args_many(args, "--class", &command->classes);
}

static bool choose_class(struct plan *plan, const char *id, struct error *error)
{
    AUTO_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        if (text_equal(id, probe_classes[i]->id)) {
            plan->classes[i] = true;
            return true;
        }
        buffer_format(&known, "%s%s", i ? ", " : "", probe_classes[i]->id);
    }
    return fail(error, "there is no class \"%s\". The classes are %s", id, buffer_text(&known));
}

static bool choose_watch(struct test_command *command, struct error *error)
{
    uint64_t seconds = command->plan.quick ? 0 : WATCH_SECONDS;
    if (command->watch && command->plan.quick)
        return fail(error, "--quick leaves out the watch. Give --quick or --watch, not both");
    if (command->watch &&
        (!text_number(command->watch, strlen(command->watch), WATCH_SECONDS_MAX, &seconds) ||
         !seconds))
        return fail(error, "--watch takes a whole number of seconds from 1 to %d, not \"%s\"",
                    WATCH_SECONDS_MAX, command->watch);
    command->plan.watch_seconds = (uint32_t)seconds;
    return true;
}

bool test_command_load(struct test_command *command, struct error *error)
{
    command->out = command->out ? command->out : "canary-report";
    for (size_t i = 0; i < CLASS_COUNT; i++)
        command->plan.classes[i] = command->classes.count == 0;
    for (size_t i = 0; i < command->classes.count; i++)
        if (!choose_class(&command->plan, command->classes.items[i], error))
            return false;
    return choose_watch(command, error) &&
           policy_source_load(&command->source, &command->policy, error) &&
           (!command->key_file || key_load(&command->key, command->key_file, true, error)) &&
           publish_check(command->out, command->key_file != NULL, error);
}

static enum verdict judge(const struct test_command *command, json_t *subject,
                          struct buffer *report)
{
    char finished[TEXT_TIME_SIZE];
    struct judge judge;
    time_t now;
    text_time_now(finished);
    REQUIRE(calendar_parse(finished, &now));
    judge_run(&judge, &command->plan, &command->observations, &command->sightings, now);
    AUTO_FREE char *files = strings_join(&command->source.files, ", ");
    AUTO_JSON json_t *document = report_build(
        &judge, &(struct run_details){command->started, finished, files, subject,
                                      command->key_file ? command->key.id.text : NULL});
    judge_free(&judge);
    json_write(document, JSON_INDENT(2) | JSON_REAL_PRECISION(2), report);
    return verdict_in(document);
}

bool test_command_report(struct test_command *command, json_t *subject,
                         const struct buffer *packets, struct error *error)
{
    static const int statuses[] = {
        [VERDICT_NOT_APPLICABLE] = EXIT_HELD, [VERDICT_HELD] = EXIT_HELD,
        [VERDICT_ACCEPTED] = EXIT_HELD,       [VERDICT_INCONCLUSIVE] = EXIT_INCONCLUSIVE,
        [VERDICT_OPEN] = EXIT_ARRIVED,        [VERDICT_LEAKED] = EXIT_ARRIVED};
    AUTO_BUFFER struct buffer report = {0};
    enum verdict verdict = judge(command, subject, &report);
    AUTO_JSON json_t *view = view_make(&report);
    struct publication publication = {&report, packets, view,
                                      command->key_file ? &command->key : NULL};
    if (!publish(command->out, &publication, error))
        return false;

    AUTO_FREE char *out = text_printable(command->out);
    terminal_print(view, stdout);
    printf("\nReport  %s/report.json\n        %s/report.html\n", out, out);
    if (command->key_file)
        printf("Signed  by %s\n", command->key.id.text);
    command->status = statuses[verdict];
    return true;
}

int test_command_end(struct test_command *command, const struct error *failure)
{
    if (failure && !interrupts_pending())
        error_print(failure);
    key_free(&command->key);
    free(command->sightings.all);
    observations_free(&command->observations, &command->plan);
    plan_free(&command->plan);
    policy_free(&command->policy);
    policy_source_free(&command->source);
    strings_free(&command->classes);
    interrupts_resume();
    return command->status;
}
