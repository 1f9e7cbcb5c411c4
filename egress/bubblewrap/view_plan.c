/* What is visible to begin with. */
#include "egress/bubblewrap/view.h"

#include "base/file.h"
#include "base/text.h"

#include <glob.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SETTINGS_MAX = 1 << 20
};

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
                                          "/sys/devices/system/cpu"};
    static const char *const empty[] = {"/tmp", "/run", "/var/tmp"};
    for (size_t i = 0; i < COUNT(folders); i++) {
        char real[PATH_MAX];
        if (!realpath(folders[i], real))
            continue;
        if (!text_equal(real, folders[i]))
            strings_add(&view->links, "--symlink", real, folders[i]);
        if (!view_showing(view, real))
            view_mount(view, real, MOUNT_READ_ONLY);
    }
    for (size_t i = 0; i < COUNT(empty); i++)
        view_mount(view, empty[i], MOUNT_EMPTY);
    strings_add(&view->links, "--symlink", "/run", "/var/run");
}

/* Only root could read these. */
static void hide_system_secrets(struct view *view)
{
    glob_t found = {0};
    if (geteuid() == 0 && glob("/etc/{shadow*,gshadow*,ssl/private,ssh/ssh_host_*_key,krb5.keytab}",
                               GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            view_hide(view, found.gl_pathv[i]);
    globfree(&found);
}

/* For an ordinary user root's files seem to be nobody's, and ssh refuses to include such a file. */
static bool adopt_ssh_settings(struct view *view, struct error *error)
{
    glob_t found = {0};
    bool good = true;
    if (geteuid() != 0)
        glob("/etc/ssh/ssh_config.d/*.conf", 0, NULL, &found);
    for (size_t i = 0; good && i < found.gl_pathc; i++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_FREE char *real = path_follow(found.gl_pathv[i]);
        if (view_showing(view, real) && file_read(real, &text, SETTINGS_MAX, error))
            good = view_add_file(view, real, text.data, text.length, "0444", error);
    }
    globfree(&found);
    return good;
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

static bool show_current_folder(struct view *view, struct error *error)
{
    const struct passwd *user = getpwuid(geteuid());
    view->folder = getcwd(NULL, 0);
    if (!view->folder)
        return fail_errno(error, "cannot find the current folder");
    if (text_listed(view->folder, (const char *const[]){"/", "/run", "/dev", NULL}) ||
        path_within(view->folder, "/proc") || path_within(view->folder, "/sys"))
        return fail(error,
                    "the current folder is writable inside, and must not be %s. Run this "
                    "from a project's folder",
                    view->folder);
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
        view_mount(view, real, kind);
    }
    return true;
}

static bool is_linked_already(const struct view *view, const char *path)
{
    for (size_t i = 2; i < view->links.count; i += 3)
        if (path_within(path, view->links.items[i]))
            return true;
    return strings_contain(&view->files, path);
}

/* A named path that is a link works inside too, unless a workload could have planted it. */
static bool follow_named(struct view *view, const struct strings *paths, struct error *error)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *given = xstrdup(paths->items[i]);
        AUTO_FREE char *real = path_follow(given);
        if (!view_check_links(view, given, "path", error))
            return false;
        if (!view_is_writable(view, real))
            view_pin_parents(view, real);
        for (size_t end = strlen(given); end > 1 && given[end - 1] == '/'; end--)
            given[end - 1] = '\0';
        bool tidy = given[0] == '/' && !strstr(given, "/./") && !strstr(given, "/..") &&
                    !strstr(given, "//") && !text_ends(given, "/.");
        if (tidy && !view_showing(view, given) && !path_within(real, given) &&
            !is_linked_already(view, given))
            strings_add(&view->files, "--symlink", real, given);
    }
    return true;
}

bool view_plan(struct view *view, const struct strings *read_only, const struct strings *writable,
               struct error *error)
{
    if (!view->in_image)
        show_system(view);
    hide_system_secrets(view);
    return show_current_folder(view, error) && show_named(view, writable, MOUNT_WRITABLE, error) &&
           show_named(view, read_only, MOUNT_READ_ONLY, error) &&
           follow_named(view, writable, error) && follow_named(view, read_only, error) &&
           adopt_ssh_settings(view, error) && view_hide_sockets(view, error);
}
