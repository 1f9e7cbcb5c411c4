#include "egress/run/view/rollback.h"

#include "base/os/file.h"
#include "base/os/mounts.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    LISTED_MAX = 200
};

bool rollback_plan(struct view *view, const char *scratch, struct error *error)
{
    AUTO_FREE char *work = xformat("%s/changes.work", scratch);
    struct stat folder;
    view->changes = xformat("%s/changes", scratch);
    if (!folder_make(view->changes, 0700, error) || !folder_make(work, 0700, error))
        return false;
    /* The overlay's top has the owner and the mode of this one. */
    if (stat(view->folder, &folder) < 0 ||
        (geteuid() == 0 && chown(view->changes, folder.st_uid, folder.st_gid) < 0 &&
         errno != EINVAL) ||
        chmod(view->changes, (folder.st_mode & ALLPERMS) | S_IRWXU) < 0)
        return fail_errno(error, "cannot prepare %s", view->changes);
    return true;
}

/* What --rw names inside the folder stays the host's. */
static bool is_kept(const struct view *view, const struct mount *mount)
{
    return mount->named && mount->kind == MOUNT_WRITABLE &&
           !text_equal(mount->path, view->folder) && path_within(mount->path, view->folder);
}

static bool put_back(const struct view *view, const struct mount *mount, int lower)
{
    AUTO_CLOSE int source = mounts_open(lower, mount->path + strlen(view->folder) + 1);
    AUTO_CLOSE int place = mounts_open(AT_FDCWD, mount->path);
    return source >= 0 && place >= 0 && mounts_bind(source, place);
}

bool rollback_mount(const struct view *view, struct error *error)
{
    AUTO_FREE char *beside = xformat("%s.work", view->changes);
    AUTO_CLOSE int lower = mounts_open(AT_FDCWD, view->folder);
    AUTO_CLOSE int upper = open(view->changes, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int work = open(beside, O_PATH | O_CLOEXEC);
    AUTO_FREE char *options =
        xformat("userxattr,volatile,lowerdir=%s,upperdir=%s,workdir=%s", fd_path_of(lower).text,
                fd_path_of(upper).text, fd_path_of(work).text);
    if (mount("overlay", fd_path_of(lower).text, "overlay", MS_NODEV | MS_NOSUID, options) < 0) {
        error_set_errno(error, "--rollback cannot mount an overlay on %s", view->folder);
        return fail_remedy(error, "No mount may lie in that folder, and XDG_CACHE_HOME must be "
                                  "outside it, on a local file system that is no overlay");
    }
    for (size_t i = 0; i < view->mount_count; i++)
        if (is_kept(view, view->mounts[i]) && !put_back(view, view->mounts[i], lower))
            return fail_errno(error, "cannot keep the changes to %s", view->mounts[i]->path);
    return true;
}

/* NULL for a folder that only holds changes. */
static const char *name_change(const struct view *view, const FTSENT *entry, const char *name)
{
    AUTO_FREE char *path = xformat("%s/%s", view->folder, name);
    struct stat before;
    if (S_ISCHR(entry->fts_statp->st_mode))
        return "removed";
    if (lstat(path, &before) < 0)
        return "added";
    if (!S_ISDIR(entry->fts_statp->st_mode) || !S_ISDIR(before.st_mode))
        return "changed";
    return lgetxattr(entry->fts_path, "user.overlay.opaque", NULL, 0) > 0 ? "replaced" : NULL;
}

static int by_name(const FTSENT **one, const FTSENT **other)
{
    return strcmp((*one)->fts_name, (*other)->fts_name);
}

void rollback_list(const struct view *view, FILE *out)
{
    AUTO_BUFFER struct buffer lines = {0};
    size_t count = 0;
    FTS *tree = fts_open((char *const[]){view->changes, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP || entry->fts_info == FTS_NS)
            continue;
        const char *name = entry->fts_path + strlen(view->changes) + 1;
        bool is_folder = S_ISDIR(entry->fts_statp->st_mode);
        const char *change =
            is_folder && text_equal(entry->fts_name, ".git") && entry->fts_level == 1
                ? "changed"
                : name_change(view, entry, name);
        if (!change)
            continue;
        fts_set(tree, entry, FTS_SKIP);
        AUTO_FREE char *printable = text_printable(name);
        if (count++ < LISTED_MAX)
            buffer_format(&lines, "  %-8s  %s%s\n", change, printable, is_folder ? "/" : "");
    }
    if (tree)
        fts_close(tree);
    fprintf(out, "egress: %s\n%s", count ? "rolled back:" : "there was nothing to roll back",
            buffer_text(&lines));
    if (count > LISTED_MAX)
        fprintf(out, "  and %zu more\n", count - LISTED_MAX);
}
