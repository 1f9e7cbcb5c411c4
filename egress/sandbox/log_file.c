#include "egress/sandbox/log_file.h"

#include "base/os/file.h"
#include "base/text.h"
#include "egress/sandbox/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_NAME "audit.jsonl"

enum {
    DEFAULT_PART_MAX = 64 << 20,
    APPEND_FLAGS = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY,
    FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    CREATE_WAIT_MS = 250,
    TICK_MS = 20,         /* the kernel's clock for files moves every 10 ms or less */
    COARSE_TICK_MS = 2000 /* some file systems keep no fraction of a second */
};

char *log_file_folder(void)
{
    return path_for_user("XDG_STATE_HOME", ".local/state", "egress");
}

char *log_file_default(void)
{
    AUTO_FREE char *folder = log_file_folder();
    AUTO_FREE char *states = state_folder();
    AUTO_FREE char *fallback = xformat("%s/" DEFAULT_NAME, states);
    if (!folder || (access(folder, F_OK) < 0 && access(fallback, F_OK) == 0))
        return xstrdup(fallback);
    return xformat("%s/" DEFAULT_NAME, folder);
}

void log_file_init(struct log_file *file)
{
    *file = (struct log_file){.fd = -1, .folder = -1};
}

void log_file_close(struct log_file *file)
{
    fd_close(&file->fd);
    fd_close(&file->folder);
    free(file->folder_path);
    log_file_init(file);
}

static bool is_same(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* The path by which this process reaches `fd`, on the heap; or NULL. */
static char *path_of(int fd)
{
    struct stat held, named;
    AUTO_FREE char *link = xformat("/proc/self/fd/%d", fd);
    AUTO_FREE char *path = realpath(link, NULL);
    if (!path || fstat(fd, &held) < 0 || stat(path, &named) < 0)
        return NULL;
    return is_same(&held, &named) ? xstrdup(path) : NULL;
}

void log_file_adopt(struct log_file *file, int fd, int folder, const char *name)
{
    *file = (struct log_file){.fd = fd, .folder = folder, .folder_path = path_of(folder)};
    text_copy(file->name, sizeof file->name, name);
}

static bool open_path(struct log_file *file, const char *path, bool wait, struct error *error)
{
    struct stat status;
    /* Before the open, since a rotation may come at any time after it. */
    AUTO_FREE char *real = path_follow(path);
    AUTO_FREE char *parent = path_parent(real);
    AUTO_CLOSE int fd = open(path, APPEND_FLAGS | (wait ? 0 : O_NONBLOCK), 0600);
    if (fd < 0 || fcntl(fd, F_SETFL, O_APPEND) < 0 || fstat(fd, &status) < 0) {
        error_set_errno(error, "cannot open the audit log %s", path);
        return fail_remedy(error, "Give --log a file in a folder that you can write");
    }
    bool has_name = S_ISREG(status.st_mode) && status.st_nlink > 0;
    int folder = has_name ? open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    log_file_adopt(file, fd_take(&fd), folder, basename(real));
    return true;
}

/* Opened afresh, it has no flag that a workload's copy of the descriptor could change. */
static bool open_output(struct log_file *file, struct error *error)
{
    struct stat status = {0};
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISSOCK(status.st_mode))
        return fail(error, "--log - cannot write to a socket. Pipe the output through cat");
    /* A file's offset has to be shared with whatever else writes there. */
    int fd = S_ISREG(status.st_mode) ? -1 : open("/dev/stdout", APPEND_FLAGS & ~O_CREAT);
    fd = fd >= 0 ? fd : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    log_file_adopt(file, fd, -1, "");
    return fd >= 0 || fail_errno(error, "cannot use standard output for the audit log");
}

bool log_file_open(struct log_file *file, const char *given, bool wait, char **path,
                   struct error *error)
{
    if (given && text_equal(given, LOG_TO_OUTPUT)) {
        text_replace(path, xstrdup(given));
        return open_output(file, error);
    }
    if (given) {
        text_replace(path, path_absolute(given));
        return open_path(file, *path, wait, error);
    }
    AUTO_FREE char *folder = log_file_folder();
    if (!folder || !folder_make_private(folder, error)) {
        free(folder);
        folder = state_folder();
        if (!folder_make_private(folder, error))
            return fail_remedy(error, "Choose a place for the audit log with --log");
    }
    text_replace(path, xformat("%s/" DEFAULT_NAME, folder));
    return file->is_default = open_path(file, *path, wait, error);
}

static int64_t age_ms(struct timespec time)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return llabs((now.tv_sec - time.tv_sec) * 1000 + (now.tv_nsec - time.tv_nsec) / 1000000);
}

static bool find_folder(struct log_file *file)
{
    if (!file->folder_path)
        return true;
    AUTO_FREE char *path = xstrdup(file->folder_path);
    AUTO_CLOSE int folder = open("/", FOLDER_FLAGS);
    char *rest = path;
    for (const char *name; folder >= 0 && (name = strtok_r(rest, "/", &rest));) {
        AUTO_CLOSE int parent = folder;
        folder = openat(parent, name, FOLDER_FLAGS);
        if (folder < 0 && errno == ENOENT && (mkdirat(parent, name, 0700) == 0 || errno == EEXIST))
            folder = openat(parent, name, FOLDER_FLAGS);
    }
    if (folder < 0)
        return false;
    fd_close(&file->folder);
    file->folder = fd_take(&folder);
    return true;
}

static bool examine_name(const struct log_file *file, struct stat *status)
{
    return fstatat(file->folder, file->name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

/* So that old records can be removed while sandboxes run. It replaces nothing. */
static bool set_aside(const struct log_file *file)
{
    char now[TEXT_TIME_SIZE], stamp[TEXT_TIME_SIZE];
    size_t length = 0;
    text_time_now(now);
    for (const char *at = now; *at; at++)
        if (*at >= '0' && *at <= '9')
            stamp[length++] = *at;
    AUTO_FREE char *older = xformat("%s-%.8s-%.*s", file->name, stamp, (int)length - 8, stamp + 8);
    return renameat2(file->folder, file->name, file->folder, older, RENAME_NOREPLACE) == 0;
}

/*
 * logrotate makes the new file just after it has renamed the old. If it finds one there, it reports
 * an error and moves that one aside, over the last that it moved.
 */
static void await_rotator(const struct log_file *file, struct timespec changed)
{
    int64_t deadline = clock_ms() + CREATE_WAIT_MS - age_ms(changed);
    while (faccessat(file->folder, file->name, W_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) < 0 &&
           clock_ms() < deadline)
        clock_sleep(1);
}

static bool may_be_log(const struct stat *named, const struct stat *old, const struct stat *folder)
{
    errno = EPERM;
    if (!S_ISREG(named->st_mode) || named->st_nlink != 1)
        return false;
    /* In a folder such as /tmp, anyone could have left a file in order to read it. */
    if (folder->st_mode & S_IWOTH)
        return named->st_uid == geteuid() || named->st_uid == old->st_uid;
    return true;
}

static bool reopen(struct log_file *file, const struct stat *old, const struct stat *folder)
{
    struct stat named, opened;
    if (examine_name(file, &named) && !may_be_log(&named, old, folder))
        return false;
    AUTO_CLOSE int fd =
        openat(file->folder, file->name, APPEND_FLAGS | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0 || fstat(fd, &opened) < 0 || !examine_name(file, &named))
        return false;
    /* The name may have stood for something else in between. */
    if (!may_be_log(&named, old, folder) || !is_same(&named, &opened))
        return false;
    fd_close(&file->fd);
    file->fd = fd_take(&fd);
    file->part++;
    return true;
}

bool log_file_follow(struct log_file *file, struct timespec *changed, bool *settled)
{
    struct stat folder, held, named;
    if (fstat(file->fd, &held) < 0)
        return false;
    /* In its user namespace, a keeper may not search every folder that its command could. */
    if (!find_folder(file) && errno != EACCES)
        return false;
    if (fstat(file->folder, &folder) < 0)
        return false;
    *changed = folder.st_ctim;
    *settled = age_ms(*changed) > (changed->tv_nsec ? TICK_MS : COARSE_TICK_MS);
    bool exists = examine_name(file, &named);
    if (!exists && errno == EACCES)
        return held.st_nlink > 0;
    if (!exists || !is_same(&named, &held)) {
        await_rotator(file, folder.st_ctim);
        return reopen(file, &held, &folder);
    }
    if (file->is_default && named.st_size > DEFAULT_PART_MAX && set_aside(file))
        return reopen(file, &held, &folder);
    errno = ENOENT; /* a file that is mounted by itself keeps its name when it is deleted */
    return held.st_nlink > 0;
}
