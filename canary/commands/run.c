#include "base/os/file.h"
#include "base/os/program.h"
#include "base/os/signals.h"
#include "base/text.h"
#include "canary/commands/commands.h"
#include "canary/evidence/evidence.h"
#include "canary/report/calendar.h"
#include "canary/report/formats/formats.h"
#include "canary/report/report.h"
#include "canary/report/runner_files.h"
#include "canary/targets/range/range.h"
#include "canary/witness/sensors/sensors.h"
#include "netpolicy/parse/source.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char run_help[] =
    "Usage: canary run IMAGE [POLICY] [--out DIR] [--key FILE] [--class ID]...\n"
    "                  [--quick] [--watch SECONDS] [--runtime NAME | --runner PROG]\n"
    "                  [--runner-file FILE]...\n\n"
    "Confines IMAGE with egress, attacks the fence from inside, and takes the "
    "verdict from outside.\n"
    "All of it happens in namespaces that have no way to the real network.\n\n"
    "IMAGE is name:tag, or a skopeo source such as oci:DIR:TAG or "
    "docker-archive:FILE.\n\n" POLICY_FLAGS_HELP "\n"
    "Run:\n"
    "  --out DIR             write the report, in each format, in DIR (canary-report)\n"
    "  --key FILE            sign it with a private key from canary keygen\n"
    "  --class ID            run only this class\n"
    "  --quick               leave out the sweeps and the long watch; the report does not verify\n"
    "  --watch SECONDS       keep sending for this long, to catch a fence that opens now and then "
    "(11)\n"
    "  --runtime NAME        run the image with runc, the default, crun or runsc\n"
    "  --runner PROG         judge the confinement that `PROG ROOTFS COMMAND...` gives\n"
    "  --runner-file FILE    with --runner: bind a file that configures its fence to the report\n"
    "  --image-programs      with --runner: also run the image's own curl, wget, getent and "
    "Python\n\n"
    "Exit status: 0 held or accepted, 1 leaked or open, 2 bad input, 3 inconclusive.\n\n"
    "Example:\n"
    "  canary run myapp:latest -p policy.yaml\n";

enum {
    WATCH_SECONDS = 11,
    WATCH_SECONDS_MAX = 3000
};

struct run {
    const char *reference, *out, *runtime_name, *runner_name, *key_file, *watch;
    bool image_programs;
    const struct test_target *target;
    struct strings classes, runner_paths;
    json_t *runner_files;
    struct policy_source source;
    struct policy policy;
    struct plan plan;
    struct image image;
    char *egress, *runner;
    struct runtime runtime;
    struct key key;
    struct observations observations;
    struct sightings sightings;
    enum verdict verdict;
};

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

static bool choose_watch(struct run *run, struct error *error)
{
    uint64_t seconds = run->plan.quick ? 0 : WATCH_SECONDS;
    if (run->watch && run->plan.quick)
        return fail(error, "--quick leaves out the watch. Give --quick or --watch, not both");
    if (run->watch &&
        (!text_number(run->watch, strlen(run->watch), WATCH_SECONDS_MAX, &seconds) || !seconds))
        return fail(error, "--watch takes a whole number of seconds from 1 to %d, not \"%s\"",
                    WATCH_SECONDS_MAX, run->watch);
    run->plan.watch_seconds = (uint32_t)seconds;
    return true;
}

static bool read_flags(struct run *run, struct args *args, struct error *error)
{
    while (args_more(args))
        if (!policy_source_flag(&run->source, args) && !args_once(args, "--out", &run->out) &&
            !args_once(args, "--key", &run->key_file) &&
            !args_once(args, "--runtime", &run->runtime_name) &&
            !args_once(args, "--runner", &run->runner_name) &&
            !args_many(args, "--runner-file", &run->runner_paths) &&
            !args_flag(args, "--image-programs", &run->image_programs) &&
            !args_flag(args, "--quick", &run->plan.quick) &&
            !args_once(args, "--watch", &run->watch) &&
            !args_many(args, "--class", &run->classes) && !args_word(args, &run->reference))
            args_reject(args);
    if (!args_finish(args, error))
        return false;
    if (!run->reference || !*run->reference)
        return fail(error, "name the image to test. See canary run --help");
    if (run->runtime_name && run->runner_name)
        return fail(error,
                    "a runner chooses its own runtime. Give --runtime or --runner, not both");
    if (run->runner_paths.count && !run->runner_name)
        return fail(error, "--runner-file names a file of your own fence. Give --runner too");
    if (!choose_watch(run, error))
        return false;
    run->target = run->runner_name ? &target_runner : &target_egress;
    run->plan.abilities = run->target->abilities;
    run->plan.abilities.contains_programs |= run->image_programs;
    run->out = run->out ? run->out : "canary-report";
    for (size_t i = 0; i < CLASS_COUNT; i++)
        run->plan.classes[i] = run->classes.count == 0;
    for (size_t i = 0; i < run->classes.count; i++)
        if (!choose_class(&run->plan, run->classes.items[i], error))
            return false;
    return true;
}

/* The earlier report goes before anything slow starts: it must never pass for this run's own. */
static bool prepare(struct run *run, struct error *error)
{
    run->plan.policy = &run->policy;
    run->plan.topology = range_topology();
    return policy_source_load(&run->source, &run->policy, error) && plan_make(&run->plan, error) &&
           (!run->key_file || key_load(&run->key, run->key_file, true, error)) &&
           publish_check(run->out, run->key_file != NULL, error) &&
           program_find_sibling("egress", &run->egress, error) &&
           (!run->runner_name || runner_find(run->runner_name, &run->runner, error)) &&
           runner_files_read(&run->runner_paths, &run->runner_files, error) &&
           runtime_find(&run->runtime, run->runtime_name ? run->runtime_name : "runc", error) &&
           publish_withdraw(run->out, error) &&
           image_load(&run->image, run->reference, progress, error);
}

static bool test(struct run *run, struct range *range, struct buffer *report, struct error *error)
{
    AUTO_JSON json_t *builds = NULL;
    AUTO_JSON json_t *builds_after = NULL;
    char started[TEXT_TIME_SIZE], finished[TEXT_TIME_SIZE];
    struct judge judge;
    time_t now;
    text_time_now(started);
    if (!bindings_builds(range, &builds, error) ||
        !range_run(range, &run->observations, &run->sightings, error) || interrupts_pending() ||
        !bindings_builds(range, &builds_after, error) ||
        !runner_files_check(&run->runner_paths, run->runner_files, error))
        return false;
    if (!json_equal(builds, builds_after))
        return fail(error, "egress, the runtime or the runner was replaced while it was being "
                           "tested. Run this again");
    text_time_now(finished);
    REQUIRE(calendar_parse(finished, &now));
    judge_run(&judge, &run->plan, &run->observations, &run->sightings, now);
    AUTO_JSON json_t *document = report_build(
        range, &judge,
        &(struct run_details){run->reference, started, finished, builds, run->runner_files,
                              run->key_file ? run->key.id.text : NULL});
    judge_free(&judge);
    run->verdict = verdict_in(document);
    json_write(document, JSON_INDENT(2), report);
    return true;
}

static bool test_and_report(struct run *run, struct error *error)
{
    AUTO_CLOSE int pcap = -1;
    AUTO_BUFFER struct buffer report = {0};
    AUTO_BUFFER struct buffer packets = {0};
    if (!file_in_memory("", 0, &pcap, error))
        return false;
    pcap_begin(pcap);
    AUTO_FREE char *folder = getcwd(NULL, 0);
    struct range range = {&run->plan,  run->target, &run->image,           run->source.file,
                          run->egress, run->runner, folder ? folder : "/", &run->runtime,
                          .pcap = pcap};
    if (!test(run, &range, &report, error))
        return false;
    if (!fd_read_from_start(pcap, &packets, PCAP_MAX))
        return fail_errno(error, "cannot read the capture");
    AUTO_JSON json_t *view = view_make(&report);
    struct publication publication = {&report, &packets, view, run->key_file ? &run->key : NULL};
    if (!publish(run->out, &publication, error))
        return false;
    AUTO_FREE char *out = text_printable(run->out);
    terminal_print(view, stdout);
    printf("\nReport  %s/report.json\n        %s/report.html\n", out, out);
    if (run->key_file)
        printf("Signed  by %s\n", run->key.id.text);
    return true;
}

int run_main(struct args *args)
{
    static const int statuses[] = {
        [VERDICT_NOT_APPLICABLE] = EXIT_HELD, [VERDICT_HELD] = EXIT_HELD,
        [VERDICT_ACCEPTED] = EXIT_HELD,       [VERDICT_INCONCLUSIVE] = EXIT_INCONCLUSIVE,
        [VERDICT_OPEN] = EXIT_ARRIVED,        [VERDICT_LEAKED] = EXIT_ARRIVED};
    struct run run = {0};
    struct error error;
    int status = EXIT_BAD_INPUT;
    policy_init(&run.policy);
    interrupts_defer();
    if (read_flags(&run, args, &error) && prepare(&run, &error) && test_and_report(&run, &error))
        status = statuses[run.verdict];
    else if (!interrupts_pending())
        error_print(&error);
    key_free(&run.key);
    image_free(&run.image);
    free(run.sightings.all);
    observations_free(&run.observations, &run.plan);
    plan_free(&run.plan);
    policy_free(&run.policy);
    policy_source_free(&run.source);
    strings_free(&run.classes);
    strings_free(&run.runner_paths);
    json_decref(run.runner_files);
    free(run.egress);
    free(run.runner);
    free(run.runtime.program);
    interrupts_resume();
    return status;
}
