#include "egress/sandbox/state.h"

#include "base/os/file.h"
#include "base/os/process.h"
#include "base/text.h"
#include "netpolicy/kernel/adopt.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SANDBOX_NAME_MAX = 128,
    LOCK_WAIT_MS = 15000,
    GRACE_MS = 2000,
    KILL_MS = 5000,
    PHASE_SIZE = 16
};

/* The bytes of `alive`. */
enum holder {
    KEEPER,
    PROXY
};

static const char suffix[] = ".sandbox";

void state_list(struct strings *names)
{
    AUTO_FREE char *root = state_folder();
    struct dirent **entries;
    struct stat status;
    /* In /tmp, the folder could be another user's. */
    if (lstat(root, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return;
    int count = scandir(root, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (text_ends(name, suffix))
            strings_adopt(names, xstrndup(name, strlen(name) - strlen(suffix)));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

char *state_path(const struct state *state, const char *leaf)
{
    return xformat("%s/%s", state->folder, leaf);
}

void state_find(struct state *state, const char *name)
{
    AUTO_FREE char *root = state_folder();
    *state = (struct state){.folder = xformat("%s/%s%s", root, name, suffix), .lock = -1};
    state->alive = state_path(state, "alive");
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
    AUTO_CLOSE int fd = open(state->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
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
    state_find(state, name);
    error_set(error, "another command has been busy with the sandbox %s for %d seconds. Try again",
              name, LOCK_WAIT_MS / 1000);
    for (int64_t deadline = clock_ms() + LOCK_WAIT_MS; clock_ms() < deadline; clock_sleep(2))
        if (folder_make(state->folder, 0700, error) && try_lock(state))
            return true;
    error->code = error->code ? error->code : EBUSY;
    return false;
}

/* 0 if there is none, and -1 if it is in another PID namespace. */
static pid_t find_holder(const struct state *state, enum holder holder)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = holder, .l_len = 1};
    AUTO_CLOSE int fd = open(state->alive, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

enum phase state_phase(const struct state *state)
{
    char name[PHASE_SIZE + 1] = "";
    AUTO_CLOSE int fd = open(state->alive, O_RDONLY | O_CLOEXEC);
    if (!find_holder(state, KEEPER) || read(fd, name, PHASE_SIZE) < 0)
        return PHASE_ABSENT;
    enum phase phase = PHASE_UP; /* also for a name that a later release has added */
    for (enum phase known = PHASE_STARTING; known < PHASES; known++)
        if (text_equal(name, phase_name(known)))
            phase = known;
    return phase == PHASE_STARTING || find_holder(state, PROXY) ? phase : PHASE_STOPPING;
}

void state_write_phase(int fd, enum phase phase)
{
    char name[PHASE_SIZE] = "";
    text_copy(name, sizeof name, phase_name(phase));
    ssize_t written = pwrite(fd, name, sizeof name, 0);
    (void)written; /* only the first write needs room, and that one is checked */
}

bool state_hold_as_keeper(const char *alive, int *fd, struct error *error)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = KEEPER, .l_len = 1};
    *fd = open(alive, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    state_write_phase(*fd, PHASE_STARTING);
    return (lseek(*fd, 0, SEEK_END) == PHASE_SIZE && fcntl(*fd, F_SETLK, &lock) == 0) ||
           fail_errno(error, "cannot lock %s", alive);
}

bool state_hold_as_proxy(const char *alive, struct error *error)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = PROXY, .l_len = 1};
    int fd = open(alive, O_RDONLY); /* the lock must outlast an exec */
    return (fd >= 0 && fcntl(fd, F_SETLK, &lock) == 0) ||
           fail_errno(error, "cannot lock %s", alive);
}

static bool end_holder(const struct state *state, enum holder holder, struct error *error)
{
    pid_t pid = find_holder(state, holder);
    if (pid < 0)
        return fail(error, "the sandbox's proxy is in another PID namespace. Run this there");
    AUTO_CLOSE int process = pid ? process_open(pid) : -1;
    /* If the lock is still held, the descriptor names its holder and no successor to the pid. */
    if (process < 0 || find_holder(state, holder) != pid)
        return true;
    process_signal(process, SIGTERM);
    if (!fd_wait(process, GRACE_MS))
        process_signal(process, SIGKILL);
    return fd_wait(process, KILL_MS) || fail(error, "the sandbox's process %d does not end", pid);
}

/* A path may come to name another namespace, so the note has the inode too. */
static char *describe_namespace(const struct stat *status, const char *path)
{
    return xformat("%ju:%ju %s", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino, path);
}

bool state_note_namespace(const struct state *state, const char *path, int netns,
                          struct error *error)
{
    struct stat status;
    REQUIRE(fstat(netns, &status) == 0);
    AUTO_FREE char *file = state_path(state, "netns");
    AUTO_FREE char *here = path[0] == '/' ? NULL : get_current_dir_name();
    AUTO_FREE char *full = xformat("%s%s%s", here ? here : "", here ? "/" : "", path);
    AUTO_FREE char *note = describe_namespace(&status, full);
    return file_write_text(file, note, error);
}

static void release_namespace(const struct state *state)
{
    AUTO_FREE char *file = state_path(state, "netns");
    AUTO_BUFFER struct buffer note = {0};
    struct error ignored;
    struct stat status;
    const char *space =
        file_read(file, &note, 2 * PATH_MAX, &ignored) ? strchr(buffer_text(&note), ' ') : NULL;
    if (!space || stat(space + 1, &status) < 0)
        return;
    AUTO_FREE char *found = describe_namespace(&status, space + 1);
    struct fence fence;
    fence_init(&fence);
    if (text_equal(found, (const char *)note.data) && adopt_open(&fence, space + 1, &ignored))
        adopt_release(fence.fds[FENCE_NETNS]);
    fence_close(&fence);
}

bool state_end(const struct state *state, struct error *error)
{
    /* `alive` stays, as the mark of a folder that state_close may remove. */
    static const char *const leaves[] = {"netns",    "control", "description.json", "files",
                                         "mounts",   "view",    "baseline",         "policy",
                                         "counters", "stale"};
    if (!end_holder(state, KEEPER, error) || !end_holder(state, PROXY, error))
        return false;
    release_namespace(state);
    for (size_t i = 0; i < COUNT(leaves); i++) {
        AUTO_FREE char *path = state_path(state, leaves[i]);
        if (!tree_remove(path, error))
            return false;
    }
    return true;
}

/* EGRESS_STATE_DIR may name a folder with other things in it, whatever their names end in. */
static bool has_remains(const struct state *state)
{
    AUTO_FREE char *note = state_path(state, "netns");
    return access(state->alive, F_OK) == 0 || access(note, F_OK) == 0;
}

static bool remove_remains(const struct state *state, struct error *error)
{
    return rmdir(state->folder) == 0 || !has_remains(state) ||
           (state_end(state, error) && tree_remove(state->folder, error));
}

void state_forget(struct state *state)
{
    fd_close(&state->lock);
    free(state->folder);
    free(state->alive);
}

void state_close(struct state *state)
{
    struct error error;
    /* A keeper that ends while the lock is held leaves its folder, so the lock goes first. */
    fd_close(&state->lock);
    if (state->folder && !find_holder(state, KEEPER) && try_lock(state) &&
        !find_holder(state, KEEPER) && !remove_remains(state, &error))
        error_print(&error);
    state_forget(state);
}

void state_sweep(void)
{
    AUTO_STRINGS struct strings names = {0};
    state_list(&names);
    for (size_t i = 0; i < names.count; i++) {
        struct state state;
        state_find(&state, names.items[i]);
        state_close(&state);
    }
}
