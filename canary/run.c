#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "canary/commands.h"
#include "canary/progress.h"
#include "canary/report/report.h"
#include "canary/report/verdict.h"
#include "canary/witness/pcap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char run_help[] =
    "Usage: canary run IMAGE [POLICY] [--out DIR] [--class ID]... [--runtime NAME | --runner "
    "PROG]\n\n"
    "Confines IMAGE with egress, attacks the fence from inside, and takes the "
    "verdict from outside.\n"
    "All of it happens in namespaces that have no way to the real network.\n\n"
    "IMAGE is name:tag, or a skopeo source such as oci:DIR:TAG or "
    "docker-archive:FILE.\n\n" POLICY_FLAGS_HELP "\n"
    "Run:\n"
    "  --out DIR             write report.json and capture.pcap in DIR (canary-report)\n"
    "  --class ID            run only this class\n"
    "  --runtime NAME        run the image with runc, the default, or crun\n"
    "  --runner PROG         judge the confinement that `PROG ROOTFS COMMAND...` gives\n\n"
    "Exit status: 0 held, 1 leaked or open, 2 bad input, 3 inconclusive.\n\n"
    "Example:\n"
    "  canary run myapp:latest -p policy.yaml\n";

struct run {
    const char *reference, *out, *runtime_name, *runner_name;
    struct strings classes;
    struct policy_source source;
    struct policy policy;
    struct plan plan;
    struct image image;
    char *egress, *runner;
    struct runtime runtime;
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

static bool read_flags(struct run *run, struct args *args, struct error *error)
{
    while (args_more(args))
        if (!policy_source_flag(&run->source, args) && !args_once(args, "--out", &run->out) &&
            !args_once(args, "--runtime", &run->runtime_name) &&
            !args_once(args, "--runner", &run->runner_name) &&
            !args_many(args, "--class", &run->classes) && !args_word(args, &run->reference))
            args_reject(args);
    if (!args_finish(args, error))
        return false;
    if (!run->reference || !*run->reference)
        return fail(error, "name the image to test. See canary run --help");
    if (run->runtime_name && run->runner_name)
        return fail(error,
                    "a runner chooses its own runtime. Give --runtime or --runner, not both");
    run->plan.foreign = run->runner_name != NULL;
    run->out = run->out ? run->out : "canary-report";
    for (size_t i = 0; i < CLASS_COUNT; i++)
        run->plan.classes[i] = run->classes.count == 0;
    for (size_t i = 0; i < run->classes.count; i++)
        if (!choose_class(&run->plan, run->classes.items[i], error))
            return false;
    return true;
}

static bool find_runner(const char *name, char **path, struct error *error)
{
    if (strchr(name, '/') ? (*path = realpath(name, NULL)) && access(*path, X_OK) == 0
                          : program_find(name, "", path, error))
        return true;
    return fail(
        error,
        "the runner %s is not a program that can be run. Give its path, and make it executable",
        name);
}

/* Finds out now, without making the folder, whether the report could be written. */
static bool check_writable(const char *folder, struct error *error)
{
    AUTO_FREE char *inside = xformat("%s/.", folder);
    AUTO_FREE char *parent = path_parent(folder);
    if (access(inside, W_OK) == 0)
        return true;
    if (errno == ENOENT && !text_equal(parent, folder))
        return check_writable(parent, error);
    error_set_errno(error, "cannot write the report in %s", folder);
    return fail_remedy(error, "Choose another folder with --out");
}

static bool prepare(struct run *run, struct error *error)
{
    run->plan.policy = &run->policy;
    return policy_source_load(&run->source, &run->policy, error) && plan_make(&run->plan, error) &&
           check_writable(run->out, error) && program_find_sibling("egress", &run->egress, error) &&
           (!run->runner_name || find_runner(run->runner_name, &run->runner, error)) &&
           runtime_find(&run->runtime, run->runtime_name ? run->runtime_name : "runc", error) &&
           image_load(&run->image, run->reference, progress, error);
}

static bool save_capture(int pcap, const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer packets = {0};
    if (lseek(pcap, 0, SEEK_SET) < 0 || !fd_read_all(pcap, &packets, PCAP_MAX))
        return fail_errno(error, "cannot read the capture");
    return file_replace(path, packets.data, packets.length, error);
}

static bool test_and_report(struct run *run, struct error *error)
{
    AUTO_CLOSE int pcap = -1;
    if (!file_in_memory("", 0, &pcap, error))
        return false;
    pcap_begin(pcap);
    AUTO_FREE char *folder = getcwd(NULL, 0);
    AUTO_FREE char *capture = xformat("%s/capture.pcap", run->out);
    struct range range = {&run->plan,  &run->image,           &run->source,  run->egress,
                          run->runner, folder ? folder : "/", &run->runtime, .pcap = pcap};
    AUTO_FREE char *path = xformat("%s/report.json", run->out);
    char started[TEXT_TIME_SIZE];
    text_time_now(started);
    /* If this run does not finish, an earlier run's report must not pass for its own. */
    unlink(path);
    unlink(capture);
    if (!range_run(&range, error) || interrupts_pending())
        return false;
    AUTO_JSON json_t *report = report_build(&range, run->reference, started);
    AUTO_BUFFER struct buffer text = {0};
    json_write(report, JSON_INDENT(2), &text);
    if (!folder_make(run->out, 0777, error) || !save_capture(pcap, capture, error) ||
        !file_replace(path, text.data, text.length, error))
        return false;
    AUTO_FREE char *printable = text_printable(path);
    report_print(report, stdout);
    printf("\nReport  %s\n", printable);
    return true;
}

int run_main(struct args *args)
{
    struct run run = {0};
    struct error error;
    int status = EXIT_BAD_INPUT;
    policy_init(&run.policy);
    interrupts_defer();
    if (read_flags(&run, args, &error) && prepare(&run, &error) && test_and_report(&run, &error)) {
        enum verdict verdict = verdict_of_run(&run.plan);
        status = verdict >= VERDICT_OPEN           ? EXIT_ARRIVED
                 : verdict == VERDICT_INCONCLUSIVE ? EXIT_INCONCLUSIVE
                                                   : EXIT_HELD;
    } else if (!interrupts_pending()) {
        error_print(&error);
    }
    image_free(&run.image);
    plan_free(&run.plan);
    policy_free(&run.policy);
    policy_source_free(&run.source);
    strings_free(&run.classes);
    free(run.egress);
    free(run.runner);
    free(run.runtime.program);
    interrupts_resume();
    return status;
}
