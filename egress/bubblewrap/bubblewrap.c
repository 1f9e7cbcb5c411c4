/*
 *     egress (supervisor) --> bwrap --> init, pid 1 --> the workload
 *
 * bwrap passes on neither signals nor the way that its child ended, so the supervisor and init do
 * that over a socket, and bwrap runs with every signal blocked and no environment.
 */
#include "egress/bubblewrap/bubblewrap.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/namespace.h"
#include "base/process.h"
#include "base/program.h"
#include "egress/bubblewrap/descriptors.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

EMBEDDED(init_program);
EMBEDDED(workload_filter);

static const char init_path[] = TRUST_FOLDER "/init";

struct launch {
    const struct fence *fence;
    const struct view *view;
    int control, filter, environment;
    bool own_group;
};

bool bubblewrap_check(struct bubblewrap *sandbox, struct error *error)
{
    return program_find("bwrap", "bubblewrap", &sandbox->program, error) &&
           view_check_program(&sandbox->view, sandbox->program, error) &&
           descriptors_check_streams(error);
}

bool bubblewrap_add_files(struct bubblewrap *sandbox, const char *resolv_conf, bool inspected,
                          struct error *error)
{
    struct view *view = &sandbox->view;
    return view_set_resolver(view, resolv_conf, error) &&
           view_add_file(view, init_path, init_program, init_program_size, "0555", error) &&
           (!inspected || view_add_trust(view, error));
}

static void add_identity(struct strings *argv)
{
    strings_add(argv, "--cap-drop", "ALL");
    if (namespace_privileged()) {
        for (const char *const *kept = view_root_capabilities; *kept; kept++)
            strings_add(argv, "--cap-add", *kept);
        return;
    }
    strings_add(argv, "--unshare-user", "--uid");
    strings_adopt(argv, xformat("%u", geteuid()));
    strings_add(argv, "--gid");
    strings_adopt(argv, xformat("%u", getegid()));
}

static void build_argv(const struct bubblewrap *sandbox, const struct launch *launch,
                       struct strings *argv)
{
    strings_add(argv, sandbox->program, "--die-with-parent", "--unshare-pid", "--as-pid-1",
                "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--seccomp");
    strings_adopt(argv, xformat("%d", launch->filter));
    add_identity(argv);
    view_arguments(&sandbox->view, argv);
    strings_add(argv, "--", init_path);
    strings_adopt(argv, xformat("%d", launch->control));
    strings_adopt(argv, xformat("%d", launch->environment));
    strings_add_all(argv, (const char *const *)sandbox->command);
}

static bool prepare(const void *context, struct error *error)
{
    const struct launch *launch = context;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (launch->own_group)
        setpgid(0, 0);
    if (!descriptors_withhold(error))
        return false;
    fcntl(launch->control, F_SETFD, 0);
    fcntl(launch->filter, F_SETFD, 0);
    fcntl(launch->environment, F_SETFD, 0);
    for (size_t i = 0; i < launch->view->fd_count; i++)
        fcntl(launch->view->fds[i], F_SETFD, 0);
    return fence_enter(launch->fence, error);
}

bool bubblewrap_run(struct bubblewrap *sandbox, const struct fence *fence, struct gate gate,
                    int *status, struct error *error)
{
    AUTO_CLOSE int filter = -1;
    AUTO_STRINGS struct strings argv = {0};
    struct supervisor supervisor;
    if (!file_in_memory(workload_filter, workload_filter_size, &filter, error) ||
        !supervisor_begin(&supervisor, &sandbox->environment, error))
        return false;
    struct launch launch = {fence,  &sandbox->view,         supervisor.theirs,
                            filter, supervisor.environment, supervisor.terminal < 0};
    build_argv(sandbox, &launch, &argv);
    struct command command = {.argv = &argv,
                              .environment = (char *const[]){NULL},
                              /* bwrap names the terminal inside after its standard output. */
                              .output = isatty(STDOUT_FILENO) ? COMMAND_INHERIT : 0,
                              .errors = COMMAND_INHERIT,
                              .prepare = prepare,
                              .context = &launch};
    bool started;
    supervisor.gate = gate;
    return supervisor_run(&supervisor, &command, &started, status, error) &&
           (started || fail(error, "bubblewrap could not set up the sandbox, so nothing was run"));
}

void bubblewrap_free(struct bubblewrap *sandbox)
{
    view_free(&sandbox->view);
    strings_free(&sandbox->environment);
    free(sandbox->program);
}
