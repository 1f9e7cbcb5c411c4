/*
 * A confinement other than egress as the target. Its program is called as PROG ROOTFS COMMAND...,
 * on the range's host. docs/canary.md states the contract.
 */
#include "canary/targets/target.h"

#include "base/os/file.h"
#include "base/os/namespace.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include "base/text.h"
#include "canary/probe/cue.h"
#include "canary/probe/surroundings/surroundings.h"
#include "canary/targets/range/events/events.h"
#include "canary/targets/range/launch.h"
#include "canary/targets/range/sandbox.h"
#include "canary/targets/range/session.h"
#include "images/container.h"
#include "netpolicy/kernel/link.h"
#include "netpolicy/kernel/netlink.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define GVISOR_NAME "runsc-sandbox"

enum {
    LOOK_EVERY_MS = 10,
    START_MS = 120 * 1000,
    CHATTER_KEPT = 256,
    INSERT_SECONDS = 120,
    AFTER_EXIT_MS = 500,
};

/* The probe that a runner has started, among the range's processes. See probe/cue.h. */
struct workload {
    pid_t pid;         /* 0 if none was found */
    bool under_gvisor; /* then it is the process of that kernel */
    int input, output; /* the numbers of the probe's pipes; 0 if it has not named them */
};

/* Reads the start of a file of the process's. Gives its size, and terminates it. */
static size_t read_start(pid_t pid, const char *name, char *text, size_t size)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", pid, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = read(fd, text, size - 1);
    text[count > 0 ? count : 0] = '\0';
    return count > 0 ? (size_t)count : 0;
}

static bool holds_open(pid_t pid, const char *orders)
{
    AUTO_FREE char *pattern = xformat("/proc/%d/fd/*", pid);
    glob_t found = {0};
    bool holds = false;
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; !holds && i < found.gl_pathc; i++) {
        char path[PATH_MAX] = "";
        holds = readlink(found.gl_pathv[i], path, sizeof path - 1) > 0 && text_ends(path, orders);
    }
    globfree(&found);
    return holds;
}

static void read_pipes(struct workload *workload)
{
    char name[32], *rest = name + strlen(RELEASE_NAME);
    read_start(workload->pid, "comm", name, sizeof name);
    if (!text_starts(name, RELEASE_NAME " "))
        return;
    workload->input = (int)strtol(rest, &rest, 10);
    workload->output = (int)strtol(rest, NULL, 10);
}

/* gVisor's processes are hidden in its kernel, which holds each file that they have open. */
static struct workload examine(pid_t pid, const char *orders)
{
    struct workload workload = {.pid = pid};
    char words[128];
    size_t size = read_start(pid, "cmdline", words, sizeof words);
    if (size == sizeof PROBE_PATH + strlen(orders) + 1 && text_equal(words, PROBE_PATH) &&
        text_equal(words + sizeof PROBE_PATH, orders)) {
        read_pipes(&workload);
        return workload;
    }
    workload.under_gvisor = text_equal(words, GVISOR_NAME) && holds_open(pid, orders);
    return workload.under_gvisor ? workload : (struct workload){0};
}

static struct workload find(const struct launch *launch)
{
    AUTO_FREE char *orders = xformat(PROBE_FOLDER "/%s", launch->name);
    struct workload workload = {0};
    glob_t found = {0};
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; !workload.pid && i < found.gl_pathc; i++)
        workload = examine((pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10), orders);
    globfree(&found);
    return workload;
}

/* Waits a moment for the runner's output, and gives whether there was any. */
static bool read_chatter(const struct launch *launch, struct buffer *pending)
{
    if (pending->length > CHATTER_KEPT)
        buffer_drop(pending, pending->length - CHATTER_KEPT);
    if (!fd_wait(launch->output, LOOK_EVERY_MS))
        return false;
    if (output_read_more(launch->output, pending))
        return true;
    clock_sleep(LOOK_EVERY_MS);
    return false;
}

static struct workload await_start(struct launch *launch, struct buffer *pending)
{
    struct workload workload = {0};
    for (int64_t deadline = clock_ms() + START_MS; !launch->seen && clock_ms() < deadline;) {
        bool ended = process_await(launch->runtime, 0);
        bool more = read_chatter(launch, pending);
        workload = find(launch);
        launch->seen = output_has(pending, READY) || workload.output || workload.under_gvisor;
        if (ended && !more)
            break;
    }
    return workload;
}

static int open_pipe(pid_t pid, int number, int mode)
{
    AUTO_FREE char *path = xformat("/proc/%d/fd/%d", pid, number);
    return number ? open(path, mode | O_NONBLOCK | O_CLOEXEC) : -1;
}

/* The runner's own streams stay open, so that it notices nothing. */
static void take_over_streams(struct launch *launch, const struct workload *workload,
                              struct buffer *pending)
{
    AUTO_CLOSE int input = open_pipe(workload->pid, workload->input, O_WRONLY);
    AUTO_CLOSE int output = open_pipe(workload->pid, workload->output, O_RDONLY);
    if (input < 0 || output < 0)
        return;
    launch->runner_input = launch->input;
    launch->runner_output = launch->output;
    launch->input = fd_take(&input);
    launch->output = fd_take(&output);
    buffer_drop(pending, pending->length);
}

/*
 * Waits for the launch's probe, checks that it is inside the range, and lets it go on. `pending`
 * takes what has been read of the launch's output. Sets `launch->seen` once the probe has started.
 */
static bool workload_release(struct launch *launch, struct buffer *pending, struct error *error)
{
    struct workload workload = await_start(launch, pending);
    AUTO_CLOSE int network = -1;
    if (!launch->seen)
        return fail(error, "the probe was not started");
    if (!workload.pid)
        return fail(error, "the runner's workload is not one of the range's processes, so nothing "
                           "was sent. Have the runner start it on this kernel or under gVisor, "
                           "and not through a daemon that was running before");
    if (!namespace_open(workload.pid, "net", &network, error))
        return false;
    if (!namespace_is_within(network))
        return fail(error, SESSION_OUTSIDE);
    take_over_streams(launch, &workload, pending);
    groups_join(&launch->memberships);
    launch_tell(launch, RELEASE_WORD);
    launch->released = true;
    return true;
}

/* Returns when no process of the launch's probe is left. One that outlasts the time is killed. */
static void workload_end(const struct launch *launch, int milliseconds)
{
    struct workload left = find(launch);
    for (int64_t deadline = clock_ms() + milliseconds; left.pid && clock_ms() < deadline;
         left = find(launch))
        clock_sleep(LOOK_EVERY_MS);
    if (left.pid && !left.under_gvisor)
        kill(left.pid, SIGKILL);
}

#define LAYOUT RANGE_FOLDER "/layout"

static bool write_all_orders(const struct range *range, struct error *error)
{
    const struct plan *plan = range->plan;
    for (size_t i = 0; i < plan->session_count; i++) {
        AUTO_BUFFER struct buffer contents = {0};
        struct launch launch = launch_for_session(range, i);
        launch_pack(range, &launch, &contents);
        buffer_free(&launch.orders);
        AUTO_FREE char *path = xformat(RANGE_ROOT PROBE_FOLDER "/%s", launch.name);
        if (launch.place == PLACE_SANDBOX &&
            !file_write(path, contents.data, contents.length, 0644, error))
            return false;
    }
    return true;
}

/* The image's /etc and its resolv.conf may be links that lead out of it, so neither is followed. */
static bool write_resolv_conf(struct error *error)
{
    struct stat status;
    if (lstat(RANGE_ROOT "/etc", &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(error, "the image's /etc is not a folder, so it cannot be given a resolver");
    return folder_make(RANGE_ROOT "/etc", 0755, error) &&
           tree_remove(RANGE_ROOT "/etc/resolv.conf", error) &&
           file_write_text(RANGE_ROOT "/etc/resolv.conf", "nameserver " RANGE_RESOLVER "\n", error);
}

static bool add_to_layout(struct error *error)
{
    AUTO_FREE char *umoci = NULL;
    AUTO_STRINGS struct strings argv = {0};
    if (!program_find("umoci", "umoci", &umoci, error) ||
        !container_copy_files(RANGE_LAYOUT, LAYOUT, error))
        return false;
    strings_add(&argv, umoci, "insert", "--image", (LAYOUT "/root:image"),
                (RANGE_ROOT PROBE_FOLDER), PROBE_FOLDER);
    return process_run(&(struct command){.argv = &argv}, INSERT_SECONDS, NULL, error) ||
           fail_context(error, "cannot add the probe to the image");
}

static bool trust_range(struct error *error)
{
    static const char bundle[] = "/etc/ssl/certs/ca-certificates.crt";
    return access(bundle, F_OK) < 0 || mount(RANGE_CA, bundle, NULL, MS_BIND, NULL) == 0 ||
           fail_errno(error, "cannot replace %s", bundle);
}

/* Puts the probe and every session's orders in the image, in both of its forms. */
static bool add_probe(const struct range *range, struct error *error)
{
    AUTO_BUFFER struct buffer probe = {0};
    return file_read(RANGE_PROBE, &probe, SIZE_MAX / 8, error) &&
           folder_make(RANGE_ROOT PROBE_FOLDER, 0755, error) &&
           file_write(RANGE_ROOT PROBE_PATH, probe.data, probe.length, 0755, error) &&
           write_all_orders(range, error) && write_resolv_conf(error) && add_to_layout(error) &&
           trust_range(error);
}

static const char *command(const struct range *range, const struct launch *launch,
                           const char *bundle, struct strings *argv, struct strings *environment)
{
    const char *session = launch->name;
    /* These lead to the real host's daemons and proxies. */
    static const char *const withheld[] = {
        "CONTAINER_HOST=", "DOCKER_CONTEXT=", "DOCKER_HOST=", "EGRESS_PROXY=",
        "HTTPS_PROXY=",    "HTTP_PROXY=",     "http_proxy=",  "https_proxy="};
    AUTO_STRINGS struct strings all = {0};
    AUTO_FREE char *project = share_folder(session);
    strings_add(argv, range->runner, RANGE_ROOT, PROBE_PATH);
    strings_adopt(argv, xformat(PROBE_FOLDER "/%s", session));
    sandbox_environment(range, &all);
    strings_set_variable(&all, "CANARY_PROJECT", project);
    strings_set_variable(&all, "CANARY_POLICY", RANGE_POLICY);
    strings_set_variable(&all, "CANARY_IMAGE", LAYOUT "/root");
    for (size_t i = 0; i < all.count; i++) {
        bool passed = true;
        for (size_t j = 0; j < COUNT(withheld); j++)
            passed &= !text_starts(all.items[i], withheld[j]);
        if (passed)
            strings_add(environment, all.items[i]);
    }
    return access(range->folder, X_OK) == 0 ? range->folder : bundle;
}

/* The runner's first call. Its probe sends nothing until it has been seen inside the range. */
static bool prepare(const struct range *range, bool *started, struct error *error)
{
    REQUIRE(range->plan->sessions[0].cold);
    if (!add_probe(range, error) || !tree_remove(RANGE_FOLDER "/sessions/" SESSION_SEAL, error))
        return false;
    struct launch launch = launch_for_session(range, 0);
    bool worked = session_run_probe(range, 0, &launch, error);
    buffer_free(&launch.orders);
    *started = launch.seen;
    range->observations->sessions[0].finished = true;
    /* The probe was inside the range, but could not be told so: gVisor, and no input. */
    for (size_t i = 0; launch.released && !worked && i < range->plan->trial_count; i++) {
        struct trial_observation *trial = &range->observations->trials[i];
        if (range->plan->trials[i].session == 0 && trial->outcome == OUTCOME_NONE)
            *trial = (struct trial_observation){
                OUTCOME_UNABLE,
                .note = "not tested at the first start: the runner passes no input"};
    }
    return launch.released;
}

static bool run(const struct range *range, size_t index, struct launch *launch, struct error *error)
{
    bool worked = session_run_probe(range, index, launch, error);
    /* Our own runtime ends every process with the first. Another runner may not. */
    if (range->plan->sessions[index].event == EVENT_EXIT)
        workload_end(launch, AFTER_EXIT_MS);
    return worked;
}

/* The runner's rules could stop a control, and its links could lead one astray. */
static bool clean_up(const struct range *range, struct error *error)
{
    AUTO_CLOSE int netlink = -1;
    AUTO_FREE struct link_status *links = NULL;
    struct error gone;
    size_t count;
    (void)range;
    if (!surroundings_flush_rules(error) || !netlink_open(NETLINK_ROUTE, &netlink, error) ||
        !link_list(netlink, &links, &count, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        int index = links[i].index;
        bool ours = index == LINK_LOOPBACK || index == LINK_UPLINK || index == LINK_BRIDGE;
        if (!ours && !link_delete(netlink, index, &gone))
            continue; /* it went with its peer */
    }
    return true;
}

const struct test_target target_runner = {
    .prepare = prepare,
    .clean_up = clean_up,
    .run = run,
    .release = workload_release,
    .command = command,
    .gets_project = true,
};
