#include "egress/run/view/view.h"

#include "base/crypto/roots.h"
#include "base/embed.h"
#include "base/os/file.h"
#include "base/text.h"
#include "egress/run/init/init.h"
#include "egress/sandbox/java.h"
#include "images/container.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

EMBEDDED(init_program);

enum {
    SETTINGS_MAX = 1 << 20
};

static struct buffer *add_contents(struct view *view, const char *path)
{
    return &view_mount(view, path, MOUNT_FILE)->contents;
}

static void add_shared(struct view *view, const char *path, const char *files, const char *name)
{
    text_replace(&view_mount(view, path, MOUNT_FILE)->source, xformat("%s/%s", files, name));
}

/* The sockets that --ro or --rw names are the only ones of the host that the workload reaches. */
static void list_named_sockets(struct view *view)
{
    struct buffer *list = add_contents(view, INIT_SOCKETS);
    struct stat status;
    for (size_t i = 0; i < view->mount_count; i++) {
        const struct mount *mount = view->mounts[i];
        if (mount->named && stat(mount->path, &status) == 0 && S_ISSOCK(status.st_mode))
            buffer_add(list, mount->path, strlen(mount->path) + 1);
    }
}

/* An allowed name in the host's file would lead to its real address, which is refused. */
static void add_hosts_file(struct view *view)
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    buffer_format(add_contents(view, "/etc/hosts"),
                  "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 %s\n", name);
}

/* For an ordinary user root's files seem to be nobody's, and ssh refuses to include such a file. */
static void adopt_ssh_settings(struct view *view)
{
    glob_t found = {0};
    struct error ignored;
    glob("/etc/ssh/ssh_config.d/*.conf", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_FREE char *real = path_follow(found.gl_pathv[i]);
        if (view_showing(view, real) && file_read(real, &text, SETTINGS_MAX, &ignored))
            buffer_add(add_contents(view, real), text.data, text.length);
    }
    globfree(&found);
}

static void replace_bundles(struct view *view, const char *files, const char *rootfs)
{
    for (const char *const *path = roots_system_bundles; *path; path++) {
        AUTO_FREE char *real = rootfs ? xstrdup(*path) : path_follow(*path);
        if (rootfs ? container_has_file(rootfs, real) : access(real, F_OK) == 0)
            add_shared(view, real, files, trust_file_names[TRUST_BUNDLE]);
    }
}

bool view_replace_java_stores(struct view *view, const char *files, const char *rootfs,
                              const struct strings *environment)
{
    struct java_stores stores = {0};
    java_find_stores(&stores, rootfs ? rootfs : "/", environment);
    bool has_needed = stores.needed.count > 0;
    for (size_t i = 0; i < stores.paths.count; i++) {
        const char *path = stores.paths.items[i];
        if (rootfs || (view_showing(view, path) && !view_is_writable(view, path)))
            add_shared(view, path, files, trust_file_names[TRUST_JAVA]);
        else
            has_needed &= !strings_contain(&stores.needed, path);
    }
    java_stores_free(&stores);
    return has_needed;
}

static void add_browser_policies(struct view *view, const char *files)
{
    static const char *const browsers[] = {"/etc/chromium", "/etc/opt/chrome"};
    for (size_t i = 0; i < COUNT(browsers); i++) {
        AUTO_STRINGS struct strings links = {0};
        AUTO_FREE char *path = xformat("%s/policies/managed/egress.json", browsers[i]);
        AUTO_FREE char *real = view_trace(path, &links);
        if (access(browsers[i], F_OK) == 0 && !view_is_writable(view, real))
            add_shared(view, real, files, trust_file_names[TRUST_CHROMIUM]);
    }
}

void view_add_own_files(struct view *view, const char *files, const char *rootfs, bool trust)
{
    view_mount(view, TRUST_FOLDER, MOUNT_FOLDER);
    struct mount *init = view_mount(view, INIT_PROGRAM, MOUNT_FILE);
    buffer_add(&init->contents, init_program, init_program_size);
    init->executable = true;
    list_named_sockets(view);
    add_shared(view, "/etc/resolv.conf", files, "resolv.conf");
    add_hosts_file(view);
    if (!rootfs && geteuid() != 0)
        adopt_ssh_settings(view);
    if (!trust)
        return;
    for (enum trust_file i = TRUST_CA; i < TRUST_FILES; i++) {
        AUTO_FREE char *path = xformat(TRUST_FOLDER "/%s", trust_file_names[i]);
        add_shared(view, path, files, trust_file_names[i]);
    }
    replace_bundles(view, files, rootfs);
    if (!rootfs)
        add_browser_policies(view, files);
}
