/* Keeping the enforcer's own files out of the workload's reach. */
#include "egress/bubblewrap/view.h"

#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40
};

bool view_is_writable(const struct view *view, const char *path)
{
    const struct mount *mount = view_showing(view, path);
    return mount && mount->kind == MOUNT_WRITABLE;
}

void view_pin_parents(struct view *view, const char *path)
{
    AUTO_FREE char *parent = xstrdup(path);
    for (char *slash; (slash = strrchr(parent, '/')) != parent;) {
        *slash = '\0';
        if (view_is_writable(view, parent))
            view_mount(view, parent, MOUNT_WRITABLE);
    }
}

void view_hide(struct view *view, const char *path)
{
    char real[PATH_MAX];
    struct stat status;
    if (!path || !realpath(path, real) || stat(real, &status) < 0 || !view_showing(view, real))
        return;
    view_mount(view, real, S_ISDIR(status.st_mode) ? MOUNT_EMPTY : MOUNT_MASK);
    view_pin_parents(view, real);
}

/* Finds a link on the way to `path` that lies in a writable folder. */
static bool find_planted(const struct view *view, const char *path, int *budget, char *found)
{
    AUTO_FREE char *partial =
        path[0] == '/' ? xformat("%s/", path) : xformat("%s/%s/", view->folder, path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        char link[PATH_MAX] = "", folder[PATH_MAX];
        *slash = '\0';
        AUTO_FREE char *parent = path_parent(partial);
        if (readlink(partial, link, sizeof link - 1) < 0 || !realpath(parent, folder))
            continue;
        text_copy(found, PATH_MAX, partial);
        AUTO_FREE char *target = link[0] == '/' ? xstrdup(link) : xformat("%s/%s", folder, link);
        if (view_is_writable(view, folder) || --*budget < 0 ||
            find_planted(view, target, budget, found))
            return true;
    }
    return false;
}

bool view_check_links(const struct view *view, const char *path, const char *what,
                      struct error *error)
{
    char link[PATH_MAX];
    int budget = LINKS_MAX;
    if (!find_planted(view, path, &budget, link))
        return true;
    return fail(error,
                "the %s %s is reached through the link %s, which a workload can change. "
                "Name it by its real path",
                what, path, link);
}

bool view_check_program(const struct view *view, const char *path, struct error *error)
{
    AUTO_FREE char *real = path_follow(path);
    return view_check_links(view, path, "program", error) &&
           (!view_is_writable(view, real) ||
            fail(error,
                 "%s is in a folder that workloads can write, so one may have put it there. "
                 "Remove it, or take its folder off PATH",
                 real));
}

/* Another name for the file can only be on the same file system. */
static bool may_have_alias(const struct view *view, const struct stat *file, bool writable_only)
{
    struct stat folder;
    for (size_t i = 0; file->st_nlink > 1 && i < view->mount_count; i++) {
        const struct mount *mount = &view->mounts[i];
        if ((mount->kind == MOUNT_WRITABLE || (mount->kind == MOUNT_READ_ONLY && !writable_only)) &&
            stat(mount->path, &folder) == 0 && folder.st_dev == file->st_dev)
            return true;
    }
    return false;
}

/* Through /proc/self/fd, a stream's file can be opened afresh on the host's writable mount. */
static bool is_a_stream(const struct stat *file)
{
    struct stat stream;
    for (int fd = STDIN_FILENO; S_ISREG(file->st_mode) && fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && stream.st_dev == file->st_dev &&
            stream.st_ino == file->st_ino)
            return true;
    return false;
}

static bool guard(struct view *view, const char *path, const char *what, bool secret,
                  struct error *error)
{
    char real[PATH_MAX];
    struct stat file;
    if (!view_check_links(view, path, what, error))
        return false;
    if (!realpath(path, real) || stat(real, &file) < 0)
        return true; /* a pipe with no name, which nothing can replace */
    if (is_a_stream(&file))
        return fail(
            error,
            "the %s %s is also one of the workload's standard streams. Use a file of its own", what,
            path);
    if (may_have_alias(view, &file, !secret))
        return fail(
            error,
            "the %s %s has another hard link, through which a workload could reach it. Use a copy",
            what, path);
    if (secret ? view_showing(view, real) != NULL : view_is_writable(view, real))
        view_mount(view, real, S_ISREG(file.st_mode) && !secret ? MOUNT_READ_ONLY : MOUNT_MASK);
    view_pin_parents(view, real);
    return true;
}

bool view_protect(struct view *view, const char *path, const char *what, struct error *error)
{
    return !path || guard(view, path, what, false, error);
}

bool view_conceal(struct view *view, const char *path, const char *what, struct error *error)
{
    return guard(view, path, what, true, error);
}
