#include "egress/run/view/view.h"

#include "base/os/file.h"
#include "base/text.h"
#include "egress/run/view/protect.h"

#include <fnmatch.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void show_system(struct view *view)
{
    static const char *const folders[] = {"/usr",
                                          "/etc",
                                          "/opt",
                                          "/bin",
                                          "/sbin",
                                          "/lib",
                                          "/lib32",
                                          "/lib64",
                                          "/libx32",
                                          "/nix/store",
                                          "/run/current-system"};
    static const char *const empty[] = {"/tmp", "/run", "/var/tmp"};
    static const char processors[] = "/sys/devices/system/cpu";
    for (size_t i = 0; i < COUNT(folders); i++) {
        char real[PATH_MAX];
        if (!realpath(folders[i], real))
            continue;
        if (!text_equal(real, folders[i]))
            view_link(view, folders[i], real);
        if (!view_showing(view, real))
            view_mount(view, real, MOUNT_SYSTEM);
    }
    if (access(processors, F_OK) == 0)
        view_mount(view, processors, MOUNT_READ_ONLY);
    for (size_t i = 0; i < COUNT(empty); i++)
        view_mount(view, empty[i], MOUNT_EMPTY);
    view_link(view, "/var/run", "/run");
}

static bool empty_home(struct view *view, const char *home, struct error *error)
{
    static const char *const shared[] = {"/",     "/usr", "/usr/bin", "/usr/sbin", "/bin",
                                         "/sbin", "/dev", "/proc",    NULL};
    if (!home || home[0] != '/')
        return true;
    AUTO_FREE char *real = path_follow(home);
    if (path_within(real, view->folder))
        return fail(error,
                    "the current folder is writable inside, and %s your home folder. Run "
                    "this from a project's folder",
                    text_equal(real, view->folder) ? "it is" : "it holds");
    struct stat status;
    bool is_folder = stat(real, &status) == 0 ? S_ISDIR(status.st_mode) : !view_showing(view, real);
    if (text_listed(real, shared) || !is_folder)
        return true;
    view_mount(view, real, MOUNT_EMPTY);
    if (!view->home)
        view->home = xstrdup(real);
    return true;
}

/* Projects live below some of these, as in /opt/app and /usr/src/app, and never below the others.
 */
static bool is_systems(const char *folder)
{
    static const char *const themselves[] = {
        "/dev",       "/home",    "/nix",       "/opt",       "/run",
        "/usr",       "/var",     "/usr/local", "/usr/share", "/usr/local/share",
        "/var/cache", "/var/lib", "/var/log",   NULL};
    static const char *const with_all_below[] = {"/bin",
                                                 "/sbin",
                                                 "/lib",
                                                 "/lib32",
                                                 "/lib64",
                                                 "/libx32",
                                                 "/boot",
                                                 "/etc",
                                                 "/nix/store",
                                                 "/nix/var",
                                                 "/proc",
                                                 "/sys",
                                                 "/run/systemd",
                                                 "/run/udev",
                                                 "/usr/bin",
                                                 "/usr/sbin",
                                                 "/usr/lib*",
                                                 "/usr/include",
                                                 "/usr/local/bin",
                                                 "/usr/local/sbin",
                                                 "/usr/local/lib*",
                                                 "/usr/local/etc",
                                                 "/usr/local/include",
                                                 "/var/lib/dpkg",
                                                 "/var/lib/rpm",
                                                 "/var/spool"};
    for (size_t i = 0; i < COUNT(with_all_below); i++)
        if (fnmatch(with_all_below[i], folder, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return text_listed(folder, themselves);
}

static bool show_current_folder(struct view *view, struct error *error)
{
    const struct passwd *user = getpwuid(geteuid());
    if (text_equal(view->folder, "/"))
        return fail(error, "the current folder is writable inside, and must not be /. Run this "
                           "from a project's folder");
    if (!empty_home(view, getenv("HOME"), error) ||
        !empty_home(view, user ? user->pw_dir : NULL, error))
        return false;
    if (!view->home)
        view->home = xstrdup("/tmp");
    const char *invoker = getenv("SUDO_USER");
    user = invoker ? getpwnam(invoker) : NULL;
    if (!empty_home(view, user ? user->pw_dir : NULL, error))
        return false;
    view_mount(view, view->folder, MOUNT_WRITABLE);
    return true;
}

static bool show_named(struct view *view, const struct strings *paths, enum mount_kind kind,
                       struct error *error)
{
    const char *flag = kind == MOUNT_WRITABLE ? "--rw" : "--ro";
    for (size_t i = 0; i < paths->count; i++) {
        char real[PATH_MAX];
        if (!realpath(paths->items[i], real))
            return fail_errno(error, "%s %s", flag, paths->items[i]);
        if (text_equal(real, "/") || text_equal(real, "/dev") || path_within(real, "/proc"))
            return fail(error,
                        "%s %s would show the host's processes, devices or sockets. Name "
                        "the folders that are needed",
                        flag, real);
        view_mount(view, real, kind)->named = true;
    }
    return true;
}

/* A named path that is a link works inside too, unless a workload could have planted it. */
static bool follow_named(struct view *view, const struct strings *paths, struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_STRINGS struct strings links = {0};
        AUTO_FREE char *real = view_trace(paths->items[i], &links);
        if (!view_check_links(view, paths->items[i], "path", error))
            return false;
        if (!view_is_writable(view, real) && !view_guard(view, real, "read-only path", error))
            return false;
        for (size_t j = 0; j < links.count && !view->in_image; j++) {
            const char *link = links.items[j];
            bool is_free = !map_get(&view->by_path, link) && !view_showing(view, link);
            if (is_free && !path_within(link, "/proc") && !path_within(link, "/dev"))
                view_link(view, link, link);
        }
    }
    return true;
}

bool view_add_read_only(struct view *view, const struct strings *paths, struct error *error)
{
    return show_named(view, paths, MOUNT_READ_ONLY, error) && follow_named(view, paths, error);
}

bool view_plan(struct view *view, const struct strings *read_only, const struct strings *writable,
               struct error *error)
{
    view->folder = getcwd(NULL, 0);
    if (!view->folder)
        return fail_errno(error, "cannot find the current folder");
    view_note_streams(view);
    if (!view->in_image)
        show_system(view);
    if (!show_current_folder(view, error) || !show_named(view, writable, MOUNT_WRITABLE, error) ||
        !show_named(view, read_only, MOUNT_READ_ONLY, error))
        return false;
    if (is_systems(view->folder) && !view_deciding(view, view->folder)->named)
        return fail(error,
                    "the current folder is writable inside, and %s is the system's. Run this from "
                    "a project's folder, or say what is meant with --ro . or --rw .",
                    view->folder);
    return follow_named(view, writable, error) && follow_named(view, read_only, error);
}
