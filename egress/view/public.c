/*
 * An overlay checks each access twice: as the caller, and as whoever mounted it. So through one
 * that `nobody` mounted, root reads only what `nobody` can, whatever the host adds or changes
 * later.
 */
#include "egress/view/public.h"

#include "base/file.h"
#include "base/text.h"
#include "egress/view/mounts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <grp.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

static bool is_public(const struct stat *status)
{
    mode_t needed = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (status->st_mode & needed) == needed;
}

/* `empty` is a second layer, without which the kernel makes no read-only overlay. */
static bool overlay_as_nobody(int source, int empty, int place)
{
    AUTO_FREE char *layers =
        xformat("lowerdir=%s:%s", mounts_name(source).text, mounts_name(empty).text);
    gid_t group = (gid_t)setfsgid(NOBODY);
    setfsuid(NOBODY);
    /* Neither call reports a failure, but each gives the id that was in force. */
    bool mounted = setfsuid(NOBODY) == NOBODY && setfsgid(NOBODY) == NOBODY &&
                   mount("overlay", mounts_name(place).text, "overlay", MS_RDONLY, layers) == 0;
    setfsuid(0);
    setfsgid(group);
    return mounted;
}

/* Shows the host's mount at `path`, which is `folder` or lies below it, in the copy of `folder`. */
static bool copy_mount(const char *folder, const char *path, const char *copy, int empty)
{
    AUTO_FREE char *in_copy = xformat("%s%s", copy, path + strlen(folder));
    AUTO_CLOSE int source = mounts_open(AT_FDCWD, path);
    AUTO_CLOSE int place = open(in_copy, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (source < 0 || place < 0 || fstat(source, &status) < 0)
        return errno == EACCES || errno == ENOENT;
    if (S_ISDIR(status.st_mode))
        return overlay_as_nobody(source, empty, place);
    return !is_public(&status) || mounts_bind(source, place);
}

static int by_text(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

/* An overlay shows one file system, so each mount below the folder needs its own. */
static bool copy_folder(const char *folder, const char *copy, const struct strings *points,
                        int empty)
{
    if (mkdir(copy, 0755) < 0 || !copy_mount(folder, folder, copy, empty))
        return false;
    for (size_t i = 0; i < points->count; i++) {
        const char *path = points->items[i];
        bool is_below = path_within(path, folder) && !text_equal(path, folder);
        if (is_below && !copy_mount(folder, path, copy, empty))
            return false;
    }
    return true;
}

static bool list_mount_points(struct strings *points, struct error *error)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return fail_errno(error, "cannot read /proc/self/mounts");
    for (const struct mntent *entry; (entry = getmntent(table));)
        strings_add(points, entry->mnt_dir);
    endmntent(table);
    if (points->count)
        qsort(points->items, points->count, sizeof *points->items, by_text);
    return true;
}

/* Where there is no overlay to be had, each closed file is found, and left out. */
static bool omit_closed(struct view *view, char *folder, struct error *error)
{
    FTS *tree = fts_open((char *const[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return fail_errno(error, "cannot list %s", folder);
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP || entry->fts_info == FTS_NS)
            continue;
        bool has_own_mount = map_get(&view->by_path, entry->fts_path);
        if (!has_own_mount && is_public(entry->fts_statp))
            continue;
        if (!has_own_mount)
            view_mount(view, entry->fts_path, MOUNT_ABSENT);
        fts_set(tree, entry, FTS_SKIP);
    }
    fts_close(tree);
    return true;
}

bool public_limit_system(struct view *view, const char *scratch, struct error *error)
{
    AUTO_STRINGS struct strings points = {0};
    AUTO_FREE char *layer = xformat("%s/.empty", scratch);
    if (!list_mount_points(&points, error) || !folder_make(layer, 0755, error))
        return false;
    AUTO_CLOSE int empty = open(layer, O_PATH | O_CLOEXEC);
    bool has_no_groups = setgroups(0, NULL) == 0 || getgroups(0, NULL) == 0;
    for (size_t i = 0, count = view->mount_count; i < count; i++) {
        struct mount *mount = view->mounts[i];
        struct stat status;
        /* The root of a user namespace does not own the system's folders. */
        if (mount->kind != MOUNT_SYSTEM || stat(mount->path, &status) < 0 ||
            status.st_uid == NOBODY)
            continue;
        AUTO_FREE char *copy = xformat("%s/.system-%zu", scratch, i);
        if (has_no_groups && copy_folder(mount->path, copy, &points, empty))
            mount->source = xstrdup(copy);
        else if (!omit_closed(view, mount->path, error))
            return false;
    }
    return true;
}

void public_list_closed_in_proc(struct strings *paths)
{
    DIR *folder = geteuid() == 0 ? opendir("/proc") : NULL;
    if (!folder)
        return;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_REG && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
            !is_public(&status))
            strings_adopt(paths, xformat("/proc/%s", entry->d_name));
    closedir(folder);
}
