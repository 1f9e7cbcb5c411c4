/* The list of mounts, and its translation for bwrap. */
#include "egress/bubblewrap/view.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const view_root_capabilities[] = {
    "CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_SETGID", "CAP_SETUID", "CAP_KILL", NULL};

void view_mount(struct view *view, const char *path, enum mount_kind kind)
{
    /* Kept in order of length, which puts every folder before what is mounted inside it. */
    size_t at = 0;
    for (; at < view->mount_count && strlen(view->mounts[at].path) <= strlen(path); at++) {
        if (text_equal(view->mounts[at].path, path)) {
            view->mounts[at].kind = kind;
            return;
        }
    }
    struct mount mount = {xstrdup(path), kind};
    view->mounts = array_grow(view->mounts, view->mount_count, sizeof mount);
    memmove(view->mounts + at + 1, view->mounts + at, (view->mount_count++ - at) * sizeof mount);
    view->mounts[at] = mount;
}

const struct mount *view_showing(const struct view *view, const char *path)
{
    for (size_t i = view->mount_count; i-- > 0;) {
        const struct mount *mount = &view->mounts[i];
        if (path_within(path, mount->path))
            return mount->kind == MOUNT_READ_ONLY || mount->kind == MOUNT_WRITABLE ? mount : NULL;
    }
    return NULL;
}

void view_add_source(struct view *view, const char *path, int fd, const char *mode)
{
    *APPEND(view->fds, view->fd_count) = fd;
    AUTO_FREE char *number = xformat("%d", fd);
    AUTO_FREE char *folder = path_parent(path);
    /* The folders that bwrap makes by itself are closed to every other user. */
    if (!view_showing(view, folder))
        strings_add(&view->files, "--perms", "0755", "--dir", folder);
    /* Mounts are most of bwrap's time, so those in our own folder share one. */
    strings_add(&view->files, "--perms", mode,
                text_equal(folder, TRUST_FOLDER) ? "--file" : "--ro-bind-data", number, path);
}

bool view_add_file(struct view *view, const char *path, const void *bytes, size_t size,
                   const char *mode, struct error *error)
{
    int fd;
    if (!file_in_memory(bytes, size, &fd, error))
        return false;
    view_add_source(view, path, fd, mode);
    return true;
}

/* Such a file is often a link into /run, and bwrap would follow it and find nothing there. */
static bool replace_file(struct view *view, const char *path, const char *text, struct error *error)
{
    AUTO_FREE char *target = path_follow_until(path, "/run");
    if (view_showing(view, target) && access(target, F_OK) < 0)
        return fail(error,
                    "%s does not exist, so the sandbox's own cannot be put in its place. "
                    "Make it: sudo touch %s",
                    target, target);
    return view_add_file(view, target, text, strlen(text), "0444", error);
}

/* An allowed name in the host's file would lead to its real address, which is refused. */
char *view_hosts_file(void)
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    return xformat("127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n", name);
}

bool view_set_resolver(struct view *view, const char *resolv_conf, struct error *error)
{
    AUTO_FREE char *hosts = view_hosts_file();
    return replace_file(view, "/etc/resolv.conf", resolv_conf, error) &&
           (access("/etc/hosts", F_OK) < 0 || replace_file(view, "/etc/hosts", hosts, error));
}

void view_arguments(const struct view *view, struct strings *argv)
{
    /* Some of the host's sysctls name programs to run, and being uid 0 is enough to write them. */
    strings_add(argv, "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev");
    strings_add_all(argv, (const char *const *)view->links.items);
    for (size_t i = 0; i < view->mount_count; i++) {
        const struct mount *mount = &view->mounts[i];
        if (mount->kind == MOUNT_EMPTY)
            strings_add(argv, "--perms", text_ends(mount->path, "/tmp") ? "1777" : "0755",
                        "--tmpfs", mount->path);
        else if (mount->kind == MOUNT_MASK)
            strings_add(argv, "--ro-bind", "/dev/null", mount->path);
        else
            strings_add(argv, mount->kind == MOUNT_WRITABLE ? "--bind" : "--ro-bind", mount->path,
                        mount->path);
    }
    strings_add(argv, "--perms", "0755", "--tmpfs", TRUST_FOLDER);
    strings_add_all(argv, (const char *const *)view->files.items);
    strings_add(argv, "--remount-ro", TRUST_FOLDER, "--remount-ro", "/", "--chdir", view->folder);
}

void view_free(struct view *view)
{
    for (size_t i = 0; i < view->mount_count; i++)
        free(view->mounts[i].path);
    for (size_t i = 0; i < view->fd_count; i++)
        close(view->fds[i]);
    if (view->blank_count)
        fd_close(&view->blanks[0].fd);
    free(view->blanks);
    free(view->mounts);
    free(view->fds);
    free(view->folder);
    free(view->home);
    strings_free(&view->links);
    strings_free(&view->files);
}
