#include "egress/run/view/mount_tree.h"

#include "base/os/file.h"
#include "base/os/mounts.h"
#include "base/os/namespace.h"
#include "egress/run/view/rollback.h"
#include "images/container.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ENTRIES_MAX = 20000
};

struct mount_tree {
    const struct view *view;
    int root;
    struct map rebuilt; /* the paths of the folders that are built afresh if they are read-only */
    struct strings own; /* those of our mounts that turn read-only at the end */
    size_t entries;
};

static bool is_runners(const struct mount *mount)
{
    return mount->kind == MOUNT_EMPTY || mount->kind == MOUNT_LINK || mount->kind == MOUNT_ABSENT;
}

bool mount_tree_is_outermost(const struct view *view, const struct mount *mount)
{
    const struct mount *outer = view_enclosing(view, mount->path);
    return !outer || !mount_tree_holds(view, outer);
}

bool mount_tree_holds(const struct view *view, const struct mount *mount)
{
    return !is_runners(mount) || !mount_tree_is_outermost(view, mount);
}

static void mark_rebuilt(struct mount_tree *tree, const struct mount *mount)
{
    const struct mount *outer = view_enclosing(tree->view, mount->path);
    if (!mount_is_hosts(outer) || outer->kind == MOUNT_WRITABLE || mount->has_place)
        return;
    /* A system folder may be closed on the way to one that was named. */
    if (mount_is_hosts(mount) && outer->kind != MOUNT_SYSTEM)
        return;
    AUTO_FREE char *above = xstrdup(mount->path);
    for (char *slash; (slash = strrchr(above, '/')) != above;) {
        *slash = '\0';
        if (map_get(&tree->rebuilt, above))
            return;
        char *path = xstrdup(above);
        map_put(&tree->rebuilt, path, path);
    }
}

/* Opens the folder that is to hold `path`. It is made, unless that would be on the host. */
static int open_parent(const struct mount_tree *tree, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    int fd = mounts_open(tree->root, parent);
    if (fd >= 0 || errno != ENOENT || view_is_writable(tree->view, parent))
        return fd;
    AUTO_CLOSE int above = open_parent(tree, parent);
    return mkdirat(above, basename(parent), 0755) == 0 ? mounts_open(above, basename(parent)) : -1;
}

/* Opens the place for a mount, which is made if it is in a folder of ours. */
static int open_place(const struct mount_tree *tree, const char *path, bool is_folder)
{
    AUTO_CLOSE int parent = open_parent(tree, path);
    const struct mount *outer = view_enclosing(tree->view, path);
    if (parent < 0)
        return -1;
    if (outer && outer->kind == MOUNT_WRITABLE)
        return mounts_open(parent, basename(path));
    return mounts_make_place(parent, basename(path), is_folder);
}

static bool place_bind(const struct mount_tree *tree, int source, const char *path, bool writable)
{
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return false;
    AUTO_CLOSE int place = open_place(tree, path, S_ISDIR(status.st_mode));
    if (place < 0 || !mounts_bind(source, place))
        return false;
    AUTO_CLOSE int placed = mounts_open(tree->root, path);
    return mounts_restrict(placed, writable);
}

static bool place_folder(struct mount_tree *tree, const char *path, bool writable)
{
    AUTO_CLOSE int place = open_place(tree, path, true);
    if (!writable)
        strings_add(&tree->own, path);
    return place >= 0 && mounts_tmpfs(place);
}

static bool rebuild(struct mount_tree *tree, int source, int folder, const char *path);

static bool rebuild_entry(struct mount_tree *tree, int from, int to, const char *name,
                          const char *path)
{
    AUTO_CLOSE int source = mounts_open(from, name);
    char target[PATH_MAX + 1] = "";
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return errno == ENOENT || errno == EACCES;
    if (S_ISLNK(status.st_mode))
        return readlinkat(source, "", target, PATH_MAX) > 0 && symlinkat(target, to, name) == 0;
    AUTO_CLOSE int place = mounts_make_place(to, name, S_ISDIR(status.st_mode));
    if (place < 0)
        return false;
    if (map_get(&tree->rebuilt, path))
        return rebuild(tree, source, place, path);
    return mounts_bind(source, place) || errno == ENOENT;
}

/* Gives `folder` the entries that `source` has now, but for those that have a mount of their own.
 */
static bool rebuild(struct mount_tree *tree, int source, int folder, const char *path)
{
    AUTO_STRINGS struct strings names = {0};
    if (!folder_list_at(source, ".", &names))
        return errno == EACCES;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = xformat("%s/%s", path, names.items[i]);
        if (map_get(&tree->view->by_path, inner))
            continue;
        if (++tree->entries > ENTRIES_MAX ||
            !rebuild_entry(tree, source, folder, names.items[i], inner))
            return false;
    }
    return true;
}

static bool place_hosts(struct mount_tree *tree, const struct mount *mount)
{
    AUTO_CLOSE int source = mount->source ? open(mount->source, O_PATH | O_CLOEXEC)
                                          : mounts_open(AT_FDCWD, mount->path);
    if (source < 0)
        return false;
    if (mount->kind == MOUNT_WRITABLE || !map_get(&tree->rebuilt, mount->path))
        return place_bind(tree, source, mount->path, mount->kind == MOUNT_WRITABLE);
    if (!place_folder(tree, mount->path, false))
        return false;
    AUTO_CLOSE int folder = mounts_open(tree->root, mount->path);
    return rebuild(tree, source, folder, mount->path) && mounts_restrict_below(folder);
}

static bool place_file(struct mount_tree *tree, const struct mount *mount)
{
    if (mount->source) {
        AUTO_CLOSE int shared = open(mount->source, O_PATH | O_CLOEXEC);
        return place_bind(tree, shared, mount->path, false);
    }
    /* Mounts are most of the work, so in a folder of ours the file is simply written. */
    const struct mount *outer = view_enclosing(tree->view, mount->path);
    bool in_ours = outer && outer->kind == MOUNT_FOLDER;
    AUTO_CLOSE int parent = in_ours ? open_parent(tree, mount->path) : dup(tree->root);
    AUTO_FREE char *name =
        in_ours ? xstrdup(basename(mount->path)) : xformat(".file-%zu", tree->entries++);
    AUTO_CLOSE int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               mount->executable ? 0555 : 0444);
    if (fd < 0 || !fd_write_all(fd, mount->contents.data, mount->contents.length))
        return false;
    return in_ours || place_bind(tree, fd, mount->path, false);
}

static bool place_link(const struct mount_tree *tree, const struct mount *mount)
{
    if (view_enclosing(tree->view, mount->path)->kind == MOUNT_WRITABLE)
        return true; /* the host's own is there */
    AUTO_CLOSE int parent = open_parent(tree, mount->path);
    return parent >= 0 && symlinkat(mount->source, parent, basename(mount->path)) == 0;
}

static bool place(struct mount_tree *tree, const struct mount *mount)
{
    switch (mount->kind) {
    case MOUNT_ABSENT:
        return true;
    case MOUNT_EMPTY:
    case MOUNT_FOLDER:
        return place_folder(tree, mount->path, mount->kind == MOUNT_EMPTY);
    case MOUNT_LINK:
        return place_link(tree, mount);
    case MOUNT_FILE:
        return place_file(tree, mount);
    default:
        return place_hosts(tree, mount);
    }
}

static bool place_all(struct mount_tree *tree, struct error *error)
{
    const struct view *view = tree->view;
    for (size_t i = 0; i < view->mount_count; i++)
        mark_rebuilt(tree, view->mounts[i]);
    for (size_t i = 0; i < view->mount_count; i++) {
        const struct mount *mount = view->mounts[i];
        if (!mount_tree_holds(view, mount) || place(tree, mount))
            continue;
        if (tree->entries > ENTRIES_MAX)
            return fail(error,
                        "cannot hide a file in %s, since the folders on the way to it hold over %d "
                        "entries. Move it out of that folder",
                        mount->path, ENTRIES_MAX);
        return fail_errno(error, "cannot show %s in the sandbox", mount->path);
    }
    for (size_t i = 0; i < tree->own.count; i++) {
        AUTO_CLOSE int folder = mounts_open(tree->root, tree->own.items[i]);
        if (!mounts_freeze(folder))
            return fail_errno(error, "cannot make %s read-only", tree->own.items[i]);
    }
    return true;
}

static bool build(struct view *view, const char *folder, bool as_root, struct error *error)
{
    if (!namespace_unshare(CLONE_NEWNS, error) || !container_isolate_mounts(error))
        return false;
    if (view->changes && !rollback_mount(view, error))
        return false;
    if (mount("tmpfs", folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return fail_errno(error, "cannot mount %s", folder);
    AUTO_CLOSE int root = open(folder, O_PATH | O_CLOEXEC);
    struct mount_tree tree = {.view = view, .root = root};
    mode_t mask = umask(022);
    bool built = system_overlay(view, folder, as_root, error);
    view_sort(view);
    built = built && place_all(&tree, error);
    umask(mask);
    map_free(&tree.rebuilt, free);
    strings_free(&tree.own);
    return built;
}

/* The runner shows some of the host's devices, and root could change their modes. */
static bool freeze_devices(struct error *error)
{
    static const char *const folders[] = {"/dev", "/dev/pts"};
    for (size_t i = 0; i < COUNT(folders); i++) {
        AUTO_CLOSE int fd = open(folders[i], O_PATH | O_CLOEXEC);
        /* EINVAL says that it is no mount of its own. */
        if (fd >= 0 && !mounts_freeze(fd) && errno != EINVAL)
            return fail_errno(error, "cannot make %s read-only", folders[i]);
    }
    return true;
}

bool mount_tree_enter(struct view *view, const struct fence *fence, const char *folder,
                      struct error *error)
{
    bool as_root = geteuid() == 0;
    /* Root has more power over mounts before it enters, and any other user has some only after. */
    bool privileged = namespace_privileged();
    if (!privileged && !fence_enter(fence, error))
        return false;
    if (!build(view, folder, as_root, error) || !freeze_devices(error))
        return false;
    return !privileged || fence_enter(fence, error);
}
