#include "egress/watcher/set_id.h"

#include "base/text.h"
#include "egress/view/mounts.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

static bool is_changed_set_id(const struct stat *status, struct timespec began)
{
    if (!S_ISREG(status->st_mode) || !(status->st_mode & (S_ISUID | S_ISGID)))
        return false;
    if (status->st_ctim.tv_sec != began.tv_sec)
        return status->st_ctim.tv_sec > began.tv_sec;
    return status->st_ctim.tv_nsec >= began.tv_nsec;
}

static void clear(const char *path, struct timespec began, struct buffer *report)
{
    AUTO_CLOSE int fd = mounts_open(AT_FDCWD, path);
    struct stat status;
    if (fstat(fd, &status) < 0 || !is_changed_set_id(&status, began))
        return;
    AUTO_FREE char *shown = text_printable(path);
    bool cleared = chmod(mounts_name(fd).text, status.st_mode & 01777) == 0;
    buffer_format(report, "egress: %s changed during the run, and its setuid or setgid bit %s\n",
                  shown, cleared ? "was cleared" : "COULD NOT BE CLEARED");
}

void set_id_clear_changed(const struct view *view, struct timespec began, struct buffer *report)
{
    for (size_t i = 0; i < view->mount_count; i++) {
        const struct mount *mount = view->mounts[i];
        if (mount->kind != MOUNT_WRITABLE || mount->derived)
            continue;
        FTS *tree = fts_open((char *const[]){mount->path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
        for (const FTSENT *entry; tree && (entry = fts_read(tree));)
            if (entry->fts_info == FTS_F && is_changed_set_id(entry->fts_statp, began) &&
                view_granting(view, entry->fts_path))
                clear(entry->fts_path, began, report);
        if (tree)
            fts_close(tree);
    }
}
