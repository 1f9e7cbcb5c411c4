#include "base/os/file.h"
#include "base/os/program.h"
#include "base/os/signals.h"
#include "canary/commands/test_command.h"
#include "canary/report/report.h"
#include "canary/report/runner_files.h"
#include "canary/targets/range/range.h"
#include "canary/witness/sensors/capture.h"

#include <stdlib.h>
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
    "Run:\n" TEST_FLAGS_HELP
    "  --runtime NAME        run the image with runc, the default, crun or runsc\n"
    "  --runner PROG         judge the confinement that `PROG ROOTFS COMMAND...` gives\n"
    "  --runner-file FILE    with --runner: bind a file that configures its fence to the report\n"
    "  --image-programs      with --runner: also run the image's own curl, wget, getent and "
    "Python\n\n" TEST_STATUS_HELP "Example:\n"
    "  canary run myapp:latest -p policy.yaml\n";

struct run {
    struct test_command test;
    const char *reference, *runtime_name, *runner_name;
    bool image_programs;
    const struct test_target *target;
    struct strings runner_paths;
    json_t *runner_files;
    struct image image;
    char *egress, *runner;
    struct runtime runtime;
};

static bool read_flags(struct run *run, struct args *args, struct error *error)
{
    while (args_more(args))
        if (!test_command_flag(&run->test, args) &&
            !args_once(args, "--runtime", &run->runtime_name) &&
            !args_once(args, "--runner", &run->runner_name) &&
            !args_many(args, "--runner-file", &run->runner_paths) &&
            !args_flag(args, "--image-programs", &run->image_programs) &&
            !args_word(args, &run->reference))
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
    return true;
}

/* The earlier report goes before anything slow starts: it must never pass for this run's own. */
static bool prepare(struct run *run, struct error *error)
{
    struct plan *plan = &run->test.plan;
    run->target = run->runner_name ? &target_runner : &target_egress;
    plan->abilities = run->target->abilities;
    plan->abilities.contains_programs |= run->image_programs;
    plan->topology = range_topology();
    return test_command_load(&run->test, error) && plan_make(plan, error) &&
           program_find_sibling("egress", &run->egress, error) &&
           (!run->runner_name || runner_find(run->runner_name, &run->runner, error)) &&
           runner_files_read(&run->runner_paths, &run->runner_files, error) &&
           runtime_find(&run->runtime, run->runtime_name ? run->runtime_name : "runc", error) &&
           publish_withdraw(run->test.out, error) &&
           image_load(&run->image, run->reference, progress, error);
}

static bool test(struct run *run, struct range *range, json_t **subject, struct error *error)
{
    AUTO_JSON json_t *builds = NULL;
    AUTO_JSON json_t *builds_after = NULL;
    text_time_now(run->test.started);
    if (!bindings_builds(range, &builds, error) ||
        !range_run(range, &run->test.observations, &run->test.sightings, error) ||
        interrupts_pending() || !bindings_builds(range, &builds_after, error) ||
        !runner_files_check(&run->runner_paths, run->runner_files, error))
        return false;
    if (!json_equal(builds, builds_after))
        return fail(error, "egress, the runtime or the runner was replaced while it was being "
                           "tested. Run this again");
    *subject = bindings_of_range(range, run->reference, builds, run->runner_files);
    return true;
}

static bool test_and_report(struct run *run, struct error *error)
{
    AUTO_CLOSE int pcap = -1;
    AUTO_JSON json_t *subject = NULL;
    AUTO_BUFFER struct buffer packets = {0};
    AUTO_FREE char *folder = getcwd(NULL, 0);
    if (!file_in_memory("", 0, &pcap, error))
        return false;

    struct range range = {&run->test.plan, run->target,           &run->image,   run->egress,
                          run->runner,     folder ? folder : "/", &run->runtime, .pcap = pcap};
    if (!test(run, &range, &subject, error))
        return false;
    pcap_write_header(&packets);
    if (!fd_read_from_start(pcap, &packets, packets.length + PCAP_MAX))
        return fail_errno(error, "cannot read the capture");
    return test_command_report(&run->test, subject, &packets, error);
}

int run_main(struct args *args)
{
    struct run run = {0};
    struct error error;
    test_command_begin(&run.test);
    bool tested =
        read_flags(&run, args, &error) && prepare(&run, &error) && test_and_report(&run, &error);

    image_free(&run.image);
    strings_free(&run.runner_paths);
    json_decref(run.runner_files);
    free(run.egress);
    free(run.runner);
    free(run.runtime.program);
    return test_command_end(&run.test, tested ? NULL : &error);
}
