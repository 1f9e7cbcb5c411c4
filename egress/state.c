#include "egress/state.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SANDBOX_NAME_MAX = 128,
    LOCK_WAIT_MS = 15000
};

char *state_folder(void)
{
    const char *chosen = getenv("EGRESS_STATE_DIR"), *runtime = getenv("XDG_RUNTIME_DIR");
    if (chosen && chosen[0] == '/')
        return xstrdup(chosen);
    if (geteuid() == 0 && access("/run", W_OK) == 0)
        return xstrdup("/run/egress");
    if (runtime && runtime[0] == '/' && access(runtime, W_OK) == 0)
        return xformat("%s/egress", runtime);
    return xformat("/tmp/egress-%u", geteuid());
}

static bool check_name(const char *name, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    size_t length = strlen(name);
    if (length == 0 || length > SANDBOX_NAME_MAX || strspn(name, allowed) != length ||
        name[0] == '.')
        return fail(error,
                    "\"%s\" cannot name a sandbox. Use up to %d letters, digits, dots, "
                    "dashes and underscores",
                    name, SANDBOX_NAME_MAX);
    return true;
}

static bool try_lock(struct state *state)
{
    struct stat held, named;
    AUTO_CLOSE int fd = open(state->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* The last holder may have removed the folder that was opened. */
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &held) < 0 ||
        stat(state->folder, &named) < 0 || held.st_ino != named.st_ino)
        return false;
    state->lock = fd_take(&fd);
    return true;
}

bool state_open(struct state *state, const char *name, struct error *error)
{
    AUTO_FREE char *root = state_folder();
    *state = (struct state){.lock = -1};
    if (!check_name(name, error))
        return false;
    if (!folder_make_private(root, error))
        return fail_remedy(error, "Set EGRESS_STATE_DIR to a folder of your own");
    state->folder = xformat("%s/%s.sandbox", root, name);
    state->alive = xformat("%s/alive", state->folder);
    error_set(error, "another command has been busy with the sandbox %s for %d seconds. Try again",
              name, LOCK_WAIT_MS / 1000);
    for (int64_t deadline = clock_ms() + LOCK_WAIT_MS; clock_ms() < deadline; clock_sleep(2))
        if (folder_make(state->folder, 0700, error) && try_lock(state))
            return true;
    return false;
}

pid_t state_proxy(const struct state *state)
{
    struct flock lock = {.l_type = F_WRLCK};
    AUTO_CLOSE int fd = open(state->alive, O_RDWR | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

bool state_hold(const char *alive, struct error *error)
{
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open(alive, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return (fd >= 0 && fcntl(fd, F_SETLK, &lock) == 0) ||
           fail_errno(error, "cannot lock %s", alive);
}

void state_close(struct state *state)
{
    struct error error;
    if (state->lock >= 0 && state_proxy(state) == 0 && !tree_remove(state->folder, &error))
        error_print(&error);
    fd_close(&state->lock);
    free(state->folder);
    free(state->alive);
}
