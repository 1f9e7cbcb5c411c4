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

static bool is_writable(const struct view *view, const char *path)
{
    const struct mount *mount = view_showing(view, path);
    return mount && mount->kind == MOUNT_WRITABLE;
}

/* A mount point cannot be renamed or removed, so each folder on the way becomes one. */
static void pin_parents(struct view *view, const char *path)
{
    AUTO_FREE char *parent = xstrdup(path);
    for (char *slash; (slash = strrchr(parent, '/')) != parent;) {
        *slash = '\0';
        if (is_writable(view, parent))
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
    pin_parents(view, real);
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
        if (is_writable(view, folder) || --*budget < 0 || find_planted(view, target, budget, found))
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

bool view_protect(struct view *view, const char *path, const char *what, struct error *error)
{
    char real[PATH_MAX];
    struct stat file, folder;
    if (path && !view_check_links(view, path, what, error))
        return false;
    if (!path || !realpath(path, real) || stat(real, &file) < 0)
        return true; /* a pipe with no name, which nothing can replace */
    for (size_t i = 0; file.st_nlink > 1 && i < view->mount_count; i++)
        if (view->mounts[i].kind == MOUNT_WRITABLE && stat(view->mounts[i].path, &folder) == 0 &&
            folder.st_dev == file.st_dev)
            return fail(error,
                        "the %s %s has another hard link, through which a workload could "
                        "change it. Use a copy",
                        what, path);
    if (is_writable(view, real))
        view_mount(view, real, S_ISREG(file.st_mode) ? MOUNT_READ_ONLY : MOUNT_MASK);
    pin_parents(view, real);
    return true;
}
