#include "egress/run/view/protect.h"

#include "base/os/file.h"
#include "base/os/mounts.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The outermost writable folder above `path`, or NULL. */
static const struct mount *find_writable_above(const struct view *view, const char *path)
{
    const struct mount *found = NULL;
    for (const struct mount *mount; (mount = view_enclosing(view, path)); path = mount->path)
        if (mount->kind == MOUNT_WRITABLE)
            found = mount;
    return found;
}

void view_derive(struct view *view, const char *real, enum mount_kind kind)
{
    bool is_new = !map_get(&view->by_path, real);
    view_mount(view, real, kind)->derived |= is_new;
}

bool view_guard(struct view *view, const char *real, const char *what, struct error *error)
{
    if (!find_writable_above(view, real))
        return true;
    /* A mount point cannot be renamed. */
    AUTO_FREE char *parent = xstrdup(real);
    for (char *slash; (slash = strrchr(parent, '/')) != parent;) {
        *slash = '\0';
        if (view_is_writable(view, parent))
            view_derive(view, parent, MOUNT_WRITABLE);
    }
    struct stat status;
    int fd = open(real, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(error, "cannot protect the %s %s", what, real);
    *APPEND(view->guards, view->guard_count) =
        (struct guard){xstrdup(real), what, fd, status.st_nlink};
    return true;
}

bool guard_is_lost(const struct guard *guard)
{
    /* The kernel gives the name that an open file has now, and marks one that is gone. */
    char name[PATH_MAX + 1] = "";
    struct stat status;
    if (readlink(fd_path_of(guard->fd).text, name, PATH_MAX) < 0 || !text_equal(name, guard->path))
        return true;
    return fstat(guard->fd, &status) < 0 ||
           (S_ISREG(status.st_mode) && status.st_nlink > guard->names);
}

bool view_check_links(const struct view *view, const char *path, const char *what,
                      struct error *error)
{
    AUTO_STRINGS struct strings links = {0};
    free(view_trace(path, &links));
    for (size_t i = 0; i < links.count; i++)
        if (view_granting(view, links.items[i]))
            return fail(error,
                        "the %s %s is reached through the link %s, which a workload can change. "
                        "Name it by its real path",
                        what, path, links.items[i]);
    return true;
}

bool view_check_program(const struct view *view, const char *path, struct error *error)
{
    AUTO_FREE char *real = path_follow(path);
    if (!view_check_links(view, path, "program", error))
        return false;
    return !view_is_writable(view, real) ||
           fail(error,
                "%s is in a folder that workloads can write, so one may have put it there. "
                "Remove it, or take its folder off PATH",
                real);
}

/* Another name for the file can only be on the same file system. */
static bool may_have_alias(const struct view *view, const struct stat *file, bool writable_only)
{
    struct stat folder;
    for (size_t i = 0; file->st_nlink > 1 && i < view->mount_count; i++) {
        const struct mount *mount = view->mounts[i];
        bool counts = writable_only ? mount->kind == MOUNT_WRITABLE : mount_is_hosts(mount);
        if (counts && stat(mount->path, &folder) == 0 && folder.st_dev == file->st_dev)
            return true;
    }
    return false;
}

/* Refuses every way to the file but its own path. */
static bool check_other_ways(const struct view *view, const char *path, const char *what,
                             bool secret, struct error *error)
{
    struct stat file;
    if (!view_check_links(view, path, what, error))
        return false;
    if (stat(path, &file) < 0 || S_ISDIR(file.st_mode))
        return true;
    if (view_has_stream(view, &file))
        return fail(error,
                    "the %s %s is also one of the workload's standard streams. Use a file of its "
                    "own",
                    what, path);
    bool is_exposed = secret || file.st_uid == geteuid() || access(path, W_OK) == 0;
    if (is_exposed && may_have_alias(view, &file, !secret))
        return fail(error,
                    "the %s %s has another hard link, through which a workload could reach it. "
                    "Use a copy",
                    what, path);
    return true;
}

bool view_check_trusted(const struct view *view, const char *path, const char *what,
                        struct error *error)
{
    if (!path)
        return true;
    AUTO_FREE char *real = path_follow(path);
    if (!check_other_ways(view, path, what, false, error))
        return false;
    return !view_is_writable(view, real) ||
           fail(error,
                "the %s %s is in a folder that the workload can write, so it may have changed it. "
                "Keep the file outside that folder",
                what, real);
}

bool view_check_secret(const struct view *view, const char *path, struct error *error)
{
    AUTO_FREE char *real = path_follow(path);
    if (!check_other_ways(view, path, "secret", true, error))
        return false;
    return !view_showing(view, real) ||
           fail(error,
                "the secret %s is in a folder that the workload can read. Keep it outside, such "
                "as in ~/.config/egress/",
                real);
}

bool view_protect(struct view *view, const char *path, const char *what, struct error *error)
{
    char real[PATH_MAX];
    struct stat file;
    if (!path)
        return true;
    if (!check_other_ways(view, path, what, false, error))
        return false;
    if (!realpath(path, real) || stat(real, &file) < 0)
        return true; /* a pipe with no name, which nothing can replace */
    if (!view_showing(view, real))
        return true;
    /* A read-only mount does not stop writes to a pipe, so an empty file stands in for it. */
    if (!S_ISREG(file.st_mode))
        view_derive(view, real, MOUNT_FILE);
    else if (view_is_writable(view, real))
        view_derive(view, real, MOUNT_READ_ONLY);
    return view_guard(view, real, what, error);
}

/*
 * A link may be turned from one folder to another beside it, to which the next secret is written.
 * `slot` is the folder that it leads to now.
 */
static void conceal_in_other_slots(struct view *view, const char *slot, const char *real)
{
    AUTO_FREE char *parent = path_parent(slot);
    AUTO_STRINGS struct strings names = {0};
    if (view_showing(view, parent))
        folder_list(parent, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *folder = xformat("%s/%s", parent, names.items[i]);
        AUTO_FREE char *path = xformat("%s%s", folder, real + strlen(slot));
        struct stat status;
        if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && view_showing(view, path) &&
            !find_writable_above(view, path))
            view_mount(view, path, MOUNT_ABSENT);
    }
}

static void conceal_link(struct view *view, const char *link, const char *real)
{
    AUTO_FREE char *slot = path_follow(link);
    AUTO_FREE char *beside = path_parent(link);
    if (map_get(&view->by_path, link))
        return; /* one of the system's, such as /lib */
    /* The next secret may take the link's place, so it is copied as it is now. */
    if (view_showing(view, link))
        view_link(view, link, link);
    if (text_equal(slot, real))
        text_replace(&slot, path_parent(real));
    if (path_within(real, slot) && !path_within(beside, slot))
        conceal_in_other_slots(view, slot, real);
}

bool view_conceal(struct view *view, const char *path, struct error *error)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_FREE char *real = view_trace(path, &links);
    if (!check_other_ways(view, path, "secret", true, error))
        return false;
    const struct mount *writable = find_writable_above(view, real);
    if (writable)
        return fail(error,
                    "the secret %s lies in %s, which is writable inside. No kernel can keep it "
                    "hidden there once the file is replaced. Move it out, such as to "
                    "~/.config/egress/",
                    real, writable->path);
    if (view_showing(view, real))
        view_mount(view, real, MOUNT_ABSENT);
    for (size_t i = 0; i < links.count; i++)
        conceal_link(view, links.items[i], real);
    return true;
}

bool view_blank(struct view *view, const char *path, struct error *error)
{
    char real[PATH_MAX];
    struct stat status;
    if (!realpath(path, real) || stat(real, &status) < 0)
        return fail_errno(error, "--hide %s", path);
    if (path_within(view->folder, real))
        return fail(error, "--hide %s would hide the current folder. Name what is in it", path);
    for (size_t i = 0; i < view->mount_count; i++)
        if (view->mounts[i]->named && !view->mounts[i]->derived && S_ISDIR(status.st_mode) &&
            !view_showing(view, real) && path_within(view->mounts[i]->path, real))
            return fail(error, "--hide %s holds %s, which is to be shown. Leave one of them out",
                        path, view->mounts[i]->path);
    if (!view_showing(view, real))
        return view_check_links(view, path, "hidden path", error);
    if (!check_other_ways(view, path, "hidden path", true, error))
        return false;
    /* These only pin the way to something else that is protected. */
    for (size_t i = 0; i < view->mount_count; i++) {
        struct mount *below = view->mounts[i];
        if (below->derived && below->kind == MOUNT_WRITABLE && path_within(below->path, real))
            below->kind = MOUNT_FOLDER;
    }
    view_derive(view, real, S_ISDIR(status.st_mode) ? MOUNT_FOLDER : MOUNT_FILE);
    return view_guard(view, real, "hidden path", error);
}

bool view_hide(struct view *view, const char *path, const char *what, struct error *error)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_FREE char *real = path ? view_trace(path, &links) : NULL;
    if (!real || !view_showing(view, real))
        return true;
    /* Otherwise the workload would make it. */
    if (view_is_writable(view, real) &&
        (!view_check_links(view, path, what, error) || !folder_make(real, 0700, error)))
        return false;
    if (access(real, F_OK) < 0)
        return true;
    view_mount(view, real, MOUNT_EMPTY);
    return view_check_links(view, path, what, error) && view_guard(view, real, what, error);
}

static bool protect_in(struct view *view, char *folder, struct error *error)
{
    FTS *tree = fts_open((char *const[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool whole = tree || fail_errno(error, "cannot list %s", folder);
    for (const FTSENT *entry; whole && (entry = fts_read(tree));) {
        bool is_set_id =
            entry->fts_info == FTS_F && entry->fts_statp->st_mode & (S_ISUID | S_ISGID);
        if (is_set_id && view_is_writable(view, entry->fts_path))
            view_derive(view, entry->fts_path, MOUNT_READ_ONLY);
        /* An earlier workload may have moved one there. */
        if (entry->fts_errno == ENAMETOOLONG)
            whole = fail(error, "%.200s... is too deep to look into. Remove it", entry->fts_path);
    }
    if (tree)
        fts_close(tree);
    return whole;
}

/* A write through a shared mapping keeps a program's setuid bit, where any other write clears it.
 */
bool view_protect_set_id(struct view *view, struct error *error)
{
    for (size_t i = 0, count = view->mount_count; i < count; i++) {
        const struct mount *mount = view->mounts[i];
        if (mount->kind == MOUNT_WRITABLE && !mount->derived &&
            !protect_in(view, mount->path, error))
            return false;
    }
    return true;
}
