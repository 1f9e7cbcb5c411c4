/*
 * A read-only mount does not stop connect(), and whatever listens on the host is outside the fence.
 */
#include "egress/bubblewrap/view.h"

#include "base/file.h"
#include "base/sockets.h"
#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* False if there is no socket there. */
static bool mask(struct view *view, const char *path)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(path, real) || stat(real, &status) < 0 || !S_ISSOCK(status.st_mode))
        return false;
    const struct mount *mount = view_showing(view, real);
    if (mount && !text_equal(mount->path, real))
        view_mount(view, real, MOUNT_MASK);
    return true;
}

static void mask_all_in(struct view *view, const char *folder)
{
    AUTO_FREE char *real = path_follow(folder);
    DIR *entries = view_showing(view, real) ? opendir(real) : NULL;
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *path = xformat("%s/%s", real, entry->d_name);
        if (entry->d_type == DT_SOCK || entry->d_type == DT_UNKNOWN)
            mask(view, path);
    }
    closedir(entries);
}

bool view_hide_sockets(struct view *view, struct error *error)
{
    AUTO_STRINGS struct strings bound = {0};
    AUTO_STRINGS struct strings folders = {0};
    if (!sockets_list_bound(&bound, error))
        return false;
    strings_add(&folders, view->folder);
    for (size_t i = 0; i < bound.count; i++) {
        const char *path = bound.items[i];
        /* The kernel lists the name that was bound. ssh, for one, renames its socket afterwards. */
        AUTO_FREE char *folder = !mask(view, path) ? path_parent(path) : NULL;
        if (folder && !strings_contain(&folders, folder))
            strings_add(&folders, folder);
    }
    for (size_t i = 0; i < folders.count; i++)
        mask_all_in(view, folders.items[i]);
    return true;
}
