#include "egress/run/run.h"
#include "egress/commands/commands.h"

#include "base/os/file.h"
#include "base/os/message.h"
#include "base/os/process.h"
#include "base/os/signals.h"
#include "base/text.h"
#include "egress/run/view/protect.h"
#include "egress/run/view/rollback.h"
#include "egress/run/view/view.h"
#include "egress/run/watcher/watcher.h"
#include "egress/sandbox/keeper.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 2000 /* before the user is told what the run is waiting for */
};

void run_init(struct run *run)
{
    *run = (struct run){.keeper = -1, .watcher = -1};
    sandbox_init(&run->sandbox);
}

bool run_has_flag(struct args *args)
{
    bool separated;
    return args_more(args) && **args->next == '-' && !args_flag(args, "--", &separated);
}

bool run_flag(struct run *run, struct args *args)
{
    return settings_flag(&run->sandbox.settings, args) ||
           args_once(args, "--name", &run->sandbox.settings.name) ||
           args_many(args, "--ro", &run->read_only) || args_many(args, "--rw", &run->writable) ||
           args_many(args, "--hide", &run->hidden) || args_flag(args, "--tools", &run->tools) ||
           args_flag(args, "--rollback", &run->rolls_back) ||
           args_many(args, "--env", &run->variables) ||
           args_once(args, "--image", &run->image.reference) ||
           args_once(args, "--runtime", &run->image.runtime_name) ||
           args_many(args, "--publish", &run->published);
}

bool run_take_command(struct run *run, const struct args *args, struct error *error)
{
    struct settings *settings = &run->sandbox.settings;
    uint8_t random[6];
    run->command = args->next;
    run->view.in_image = run->image.reference != NULL;
    /* A run with a name is meant to be reloaded, and its variables cannot change afterwards. */
    settings->proxy.wants_ca = settings->name != NULL;
    random_fill(random, sizeof random);
    text_copy(run->made_up_name, sizeof run->made_up_name, "run-");
    text_hex(run->made_up_name + sizeof "run-" - 1, random, sizeof random);
    settings->name = settings->name ? settings->name : run->made_up_name;
    return args_finish(args, error) &&
           (run->image.reference || !run->image.runtime_name ||
            fail(error, "--runtime runs an image. Name one with --image")) &&
           (*args->next || fail(error, "there is no command to run. See %s --help", args->command));
}

static bool protect_autoruns(struct run *run, struct error *error)
{
    const struct settings *settings = &run->sandbox.settings;
    struct baselines others = {0};
    /* The watcher has no current folder. */
    run->log = path_follow(settings->execution.log_path);
    run->surveyed = (struct survey_setup){&run->view, &settings->input.policy, run->git, run->log};
    run->survey = (struct survey){.setup = &run->surveyed};
    /* Another run may end during the survey, or begin. */
    baselines_load(&others, &run->sandbox.state);
    survey_all(&run->survey);
    baselines_load(&others, &run->sandbox.state);
    bool settled = baseline_settle(&run->survey, &others, &run->sandbox.state, error);
    baselines_free(&others);
    return settled && survey_protect(&run->survey, &run->view, error);
}

/* The rest of the view, which needs the log and the state folder to exist. */
static bool finish_view(struct run *run, const char *states, struct error *error)
{
    struct view *view = &run->view;
    const char *log = run->sandbox.settings.execution.log_path;
    AUTO_FREE char *logs = log_file_folder();
    AUTO_FREE char *files = state_path(&run->sandbox.state, "files");
    if (!view_hide(view, states, "state folder", error) ||
        !view_hide(view, logs, "folder of logs", error) ||
        (!text_equal(log, LOG_TO_OUTPUT) && !view_protect(view, log, "log", error)))
        return false;
    if (!protect_autoruns(run, error) || (geteuid() == 0 && !view_protect_set_id(view, error)))
        return false;
    view_add_own_files(view, files, run->image.image.rootfs,
                       settings_need_ca(&run->sandbox.settings));
    if (settings_need_ca(&run->sandbox.settings)) {
        trust_set_variables(&run->environment, TRUST_FOLDER);
        if (!view_replace_java_stores(view, files, run->image.image.rootfs, &run->environment))
            trust_set_java_options(&run->environment, TRUST_FOLDER);
    }
    if (!run->image.reference)
        view_add_stand_ins(view, &run->environment);
    view_note_variables(view, &run->environment);
    view_sort(view);
    return view_store(view, &run->sandbox.state, error);
}

/* Afterwards other commands may change the sandbox, and this one holds no secret. */
static bool start_fence(struct run *run, struct error *error)
{
    struct sandbox *sandbox = &run->sandbox;
    AUTO_CLOSE int theirs = -1;
    AUTO_JSON json_t *description = NULL;
    if (!message_pair(&run->keeper, &theirs, error) ||
        !start_sandbox(sandbox, theirs, true, &description, error) ||
        !sandbox_step(sandbox, CONTROL_FINISH, error))
        return false;
    settings_forget_secrets(&sandbox->settings, false);
    fd_close(&sandbox->keeper);
    fd_close(&sandbox->state.lock);
    return true;
}

static bool start_watcher(void *context, int init, int *watcher, struct error *error)
{
    struct run *run = context;
    bool started = watcher_start(&run->survey, init, run->keeper, &run->watcher, error);
    *watcher = run->watcher;
    return started;
}

/* A proxy that dies leaves the command running, with no network. */
static bool is_taken_down(void *context)
{
    const struct run *run = context;
    return keeper_was_taken_down(run->keeper);
}

static bool launch(struct run *run, int *status, struct error *error)
{
    AUTO_FREE char *place = state_path(&run->sandbox.state, "view");
    AUTO_FREE char *stage = path_follow(place);
    struct launch launch = {.command = run->command,
                            .environment = &run->environment,
                            .view = &run->view,
                            .stage = stage,
                            .fence = &run->sandbox.fence,
                            .supervision = {start_watcher, is_taken_down, run->keeper, run}};
    if (!folder_make(stage, 0700, error))
        return false;
    if (run->image.reference)
        return image_sandbox_run(&run->image, &launch, status, error);
    return bubblewrap_run(run->bwrap, &launch, status, error);
}

/* Prints what was denied. False if the sandbox's end fails a run whose command had `status`. */
static bool end_fence(struct run *run, int status)
{
    AUTO_BUFFER struct buffer summary = {0};
    bool taken_down = keeper_was_taken_down(run->keeper);
    shutdown(run->keeper, SHUT_WR);
    bool delivering = !fd_wait(run->keeper, PATIENCE_MS);
    if (delivering)
        fputs("egress: waiting for a server to take what the command sent\n", stderr);
    bool denied;
    enum ending ending = keeper_await_report(run->keeper, &summary, &denied);
    process_wait(run->sandbox.facts.keeper);
    if (taken_down)
        buffer_add_text(&summary, "egress: the sandbox was taken down, so the run was stopped\n");
    else if (ending == ENDING_LOST_PROXY)
        buffer_add_text(&summary, "egress: the proxy ended unexpectedly. From then on the workload "
                                  "had no network\n");
    denied &= run->fails_on_denial && status == 0;
    if (denied)
        buffer_add_text(&summary, "egress: --fail-on-denial fails the run\n");
    fputs(buffer_text(&summary), stderr);
    bool lost = ending == ENDING_LOST_DATA || (delivering && ending == ENDING_LOST_PROXY);
    /* A command that failed by itself keeps its status. */
    return !taken_down && !denied && (!lost || status != 0);
}

bool run_confined(struct run *run, int *status, struct error *error)
{
    struct sandbox *sandbox = &run->sandbox;
    AUTO_FREE char *states = state_folder();
    bool had_states = access(states, F_OK) == 0;
    if (!execution_open_log(&sandbox->settings.execution, error) ||
        !start_claim_name(sandbox, error))
        return false;
    if (!finish_view(run, states, error) || !start_fence(run, error)) {
        start_undo(sandbox);
        state_close(&sandbox->state);
        sandbox->state = (struct state){.lock = -1};
        if (!had_states)
            rmdir(states); /* a run that never began leaves nothing */
        return false;
    }
    bool ran = launch(run, status, error);
    signal(SIGPIPE, SIG_IGN);
    bool sound = run->watcher < 0 || watcher_finish(&run->survey, run->watcher);
    if (ran && run->view.changes)
        rollback_list(&run->view, stderr);
    if (!end_fence(run, *status) || !sound)
        *status = W_EXITCODE(EXIT_RUN_FAILED, 0);
    return ran;
}

void run_free(struct run *run)
{
    survey_free(&run->survey);
    view_free(&run->view);
    image_sandbox_free(&run->image);
    sandbox_free(&run->sandbox);
    strings_free(&run->environment);
    strings_free(&run->read_only);
    strings_free(&run->writable);
    strings_free(&run->hidden);
    if (run->scratch.folder)
        cache_close(&run->scratch);
    strings_free(&run->variables);
    strings_free(&run->published);
    free(run->bwrap);
    free(run->git);
    free(run->log);
    fd_close(&run->keeper);
    fd_close(&run->watcher);
}

int run_pass_status_on(int status)
{
    if (WIFSIGNALED(status))
        signal_die_of(WTERMSIG(status));
    return WEXITSTATUS(status);
}
