#include "egress/commands/follower.h"

#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "egress/commands/reloading.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

enum {
    LOOK_MS = 1000,
    RETRY_LOOKS = 30,
    EXIT_STALE = 1,
    EXIT_SUPERSEDED = 2
};

struct digest follower_look(const struct policy_source *source)
{
    AUTO_BUFFER struct buffer all = {0};
    struct error ignored;
    for (size_t i = 0; i < source->files.count; i++)
        buffer_add_text(&all,
                        policy_file_read(source->files.items[i], &all, &ignored) ? "\n" : "?");
    return digest_of(all.data, all.length);
}

/* In a fork, which takes its secrets with it. Gives its exit status. */
static int reload(const struct settings *given)
{
    AUTO_JSON json_t *description = NULL;
    struct sandbox sandbox;
    struct error error, ignored;
    sandbox_init(&sandbox);
    sandbox.settings.name = given->name;
    sandbox.settings.input.source = given->input.source;
    sandbox.settings.input.secret_root = given->input.secret_root;
    sandbox.settings.follows = true;
    bool begun = reloading_begin(&sandbox, &error);
    if (begun && !json_is_true(json_object_get(sandbox.before, "follows")))
        return EXIT_SUPERSEDED;
    if (begun && reloading_finish(&sandbox, &description, &error))
        return 0;
    syslog(LOG_DAEMON | LOG_WARNING, "%s keeps its old policy: %s", given->name, error.text);
    if (begun) {
        AUTO_FREE char *stale = state_path(&sandbox.state, "stale");
        bool noted = file_write_text(stale, error.text, &ignored);
        (void)noted;
    }
    return EXIT_STALE;
}

static int reload_apart(const struct settings *settings)
{
    struct error ignored;
    pid_t pid;
    if (!process_fork(&pid, &ignored))
        return EXIT_STALE;
    if (pid == 0)
        _exit(reload(settings));
    int status = process_wait(pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_STALE;
}

/* A file that has just changed may be half written, and so lack its deny list. */
static void follow(const struct settings *settings, int keeper, struct digest tried)
{
    struct digest last = tried;
    for (int status = 0, looks = 0; status != EXIT_SUPERSEDED && !fd_wait(keeper, LOOK_MS);) {
        struct digest now = follower_look(&settings->input.source);
        bool is_due = !text_equal(now.text, tried.text) || (status && ++looks >= RETRY_LOOKS);
        if (is_due && text_equal(now.text, last.text)) {
            status = reload_apart(settings);
            tried = now;
            looks = 0;
        }
        last = now;
    }
}

bool follower_start(struct sandbox *sandbox, struct digest loaded, struct error *error)
{
    AUTO_CLOSE int keeper = process_open(sandbox->facts.keeper);
    AUTO_FREE char *folder = path_absolute(".");
    pid_t pid;
    if (keeper < 0)
        return fail_errno(error, "cannot watch the sandbox's keeper");
    if (!process_fork(&pid, error))
        return false;
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, 0);
        prctl(PR_SET_DUMPABLE, 0);
        pid_t follower = fork();
        if (follower == 0 && process_detach("egress-follower", &keeper, 1, false, error) &&
            chdir(folder) == 0)
            follow(&sandbox->settings, keeper, loaded);
        _exit(follower < 0);
    }
    return process_wait(pid) == 0 || fail(error, "cannot start a process for --follow");
}
