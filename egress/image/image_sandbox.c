/*
 *     egress (supervisor) --> runtime --> init, pid 1 --> the workload
 *
 * The image stands in for the system's folders. The rest of the view is as under bubblewrap.
 */
#include "egress/image/image_sandbox.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/namespace.h"
#include "base/program.h"
#include "base/roots.h"
#include "base/text.h"
#include "egress/bubblewrap/descriptors.h"
#include "egress/bubblewrap/environment.h"
#include "egress/bubblewrap/supervisor.h"
#include "images/container.h"
#include "images/tool_error.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

EMBEDDED(init_program);

enum {
    CONTROL_FD = 3,
    ENVIRONMENT_FD = 4
};

static void progress(const char *text)
{
    fprintf(stderr, "egress: %s\n", text);
}

/* Through a link, an image could have a folder mounted in one place and its masks in another. */
static bool check_mount_point(const struct image *image, const char *path, struct error *error)
{
    return !container_has_link(image->rootfs, path) ||
           fail(error,
                "%s cannot be shown, because the image has a link on the way to it. Use a folder "
                "at another path",
                path);
}

bool image_sandbox_load(struct image_sandbox *sandbox, struct view *view,
                        struct strings *environment, struct error *error)
{
    if (!runtime_find(&sandbox->runtime, sandbox->runtime_name ? sandbox->runtime_name : "runc",
                      error) ||
        !view_check_program(view, sandbox->runtime.program, error) ||
        !descriptors_check_streams(error))
        return false;
    if (sandbox->runtime.own_kernel)
        return fail(error,
                    "%s cannot be handed the caller's streams and signals. Use runc or crun here, "
                    "or start it in the network of `egress up`",
                    sandbox->runtime.name);
    static const char *const tools[] = {"skopeo", "umoci", "cp"};
    for (size_t i = 0; i < COUNT(tools); i++) {
        AUTO_FREE char *program = NULL;
        if (program_find(tools[i], tools[i], &program, error) &&
            !view_check_program(view, program, error))
            return false;
    }
    if (!image_load(&sandbox->image, sandbox->reference, progress, error) ||
        !cache_open(&sandbox->cache, error) || !check_mount_point(&sandbox->image, "/dev", error) ||
        !check_mount_point(&sandbox->image, "/proc", error))
        return false;
    view_hide(view, sandbox->cache.folder);
    for (size_t i = 0; i < view->mount_count; i++)
        if (view_showing(view, view->mounts[i].path) &&
            !check_mount_point(&sandbox->image, view->mounts[i].path, error))
            return false;
    strings_add_all(environment, (const char *const *)sandbox->image.environment.items);
    environment_inherit_terminal(environment, view);
    return true;
}

static bool write_own_files(const char *folder, const struct image_launch *launch,
                            struct error *error)
{
    AUTO_FREE char *init = xformat("%s/init", folder);
    AUTO_FREE char *resolv_conf = xformat("%s/resolv.conf", folder);
    AUTO_FREE char *hosts = xformat("%s/hosts", folder);
    AUTO_FREE char *names = view_hosts_file();
    mode_t mask = umask(022);
    bool written = folder_make(folder, 0755, error) &&
                   file_write(init, init_program, init_program_size, 0555, error) &&
                   file_write_text(resolv_conf, launch->resolv_conf, error) &&
                   file_write_text(hosts, names, error);
    for (size_t i = 0; written && launch->trust && i < TRUST_FILES; i++) {
        AUTO_FREE char *path = xformat("%s/%s", folder, trust_file_names[i]);
        written = file_write(path, launch->trust->files[i].data, launch->trust->files[i].length,
                             0644, error);
    }
    umask(mask);
    return written;
}

static json_t *describe_mounts(const struct image_sandbox *sandbox,
                               const struct image_launch *launch, const char *files)
{
    const struct view *view = launch->view;
    AUTO_FREE char *resolv_conf = xformat("%s/resolv.conf", files);
    AUTO_FREE char *hosts = xformat("%s/hosts", files);
    AUTO_FREE char *bundle = xformat("%s/%s", files, trust_file_names[TRUST_BUNDLE]);
    json_t *mounts = json_array();
    spec_bind(mounts, files, TRUST_FOLDER, false);
    spec_bind(mounts, resolv_conf, "/etc/resolv.conf", false);
    spec_bind(mounts, hosts, "/etc/hosts", false);
    for (const char *const *path = roots_system_bundles; launch->trust && *path; path++)
        if (container_has_file(sandbox->image.rootfs, *path))
            spec_bind(mounts, bundle, *path, false);
    for (size_t i = 0; i < view->mount_count; i++) {
        const struct mount *mount = &view->mounts[i];
        AUTO_FREE char *parent = path_parent(mount->path);
        if (mount->kind == MOUNT_MASK)
            spec_bind(mounts, "/dev/null", mount->path, false);
        else if (mount->kind != MOUNT_EMPTY)
            spec_bind(mounts, mount->path, mount->path, mount->kind == MOUNT_WRITABLE);
        else if (view_showing(view, parent))
            spec_tmpfs(mounts, mount->path, "755");
    }
    return mounts;
}

/*
 * An ordinary user has one uid to give, so init takes the image's in a user namespace of its own.
 */
static bool write_bundle(const struct image_sandbox *sandbox, const struct image_launch *launch,
                         struct error *error)
{
    static const char *const to_become[] = {"CAP_SETFCAP", NULL};
    const struct image *image = &sandbox->image;
    bool become =
        (image->uid || image->gid) && !(namespace_privileged() && namespace_has_uid(image->uid));
    AUTO_FREE char *files = xformat("%s/files", sandbox->cache.scratch);
    AUTO_JSON json_t *mounts = describe_mounts(sandbox, launch, files);
    AUTO_STRINGS struct strings argv = {0};
    AUTO_STRINGS struct strings environment = {0};
    strings_add(&argv, (TRUST_FOLDER "/init"));
    strings_adopt(&argv, xformat("%d", CONTROL_FD));
    strings_adopt(&argv, xformat("%d", ENVIRONMENT_FD));
    strings_add_all(&argv, (const char *const *)launch->command);
    strings_add(&environment, "IN_IMAGE=1");
    if (become) {
        strings_adopt(&environment, xformat("UID=%u", image->uid));
        strings_adopt(&environment, xformat("GID=%u", image->gid));
    }
    struct container container = {.root = "root",
                                  .folder = launch->view->folder,
                                  .argv = &argv,
                                  .environment = &environment,
                                  .uid = become ? 0 : image->uid,
                                  .gid = become ? 0 : image->gid,
                                  .capabilities = become       ? to_become
                                                  : image->uid ? NULL
                                                               : view_root_capabilities,
                                  .mounts = mounts,
                                  .filtered = true};
    return write_own_files(files, launch, error) &&
           container_write_bundle(&container, sandbox->cache.scratch, error);
}

struct entering {
    const struct image_sandbox *sandbox;
    const struct fence *fence;
    const struct supervisor *supervisor;
};

static bool enter(const void *context, struct error *error)
{
    const struct entering *entering = context;
    const struct image_sandbox *sandbox = entering->sandbox;
    setpgid(0, 0);
    /* An overlay's options cannot spell every path, so the image is named through a link. */
    if (chdir(sandbox->cache.scratch) < 0 || symlink(sandbox->image.rootfs, "image") < 0)
        return fail_errno(error, "cannot use %s", sandbox->cache.scratch);
    if (!descriptors_withhold(error) || !fence_enter(entering->fence, error) ||
        !namespace_unshare(CLONE_NEWNS, error) || !container_isolate_mounts(error) ||
        !container_copy_files("image", ".", error))
        return false;
    int control = fcntl(entering->supervisor->theirs, F_DUPFD_CLOEXEC, ENVIRONMENT_FD + 1);
    int environment = fcntl(entering->supervisor->environment, F_DUPFD_CLOEXEC, ENVIRONMENT_FD + 1);
    return (dup2(control, CONTROL_FD) >= 0 && dup2(environment, ENVIRONMENT_FD) >= 0) ||
           fail_errno(error, "cannot pass on a descriptor");
}

bool image_sandbox_run(const struct image_sandbox *sandbox, const struct image_launch *launch,
                       int *status, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_CLOSE int errors = -1;
    struct supervisor supervisor;
    if (!write_bundle(sandbox, launch, error) || !file_in_memory("", 0, &errors, error) ||
        !supervisor_begin(&supervisor, launch->environment, error))
        return false;
    supervisor.apart = true;
    runtime_command(&sandbox->runtime, "runtime", "workload", 2, &argv);
    struct entering entering = {sandbox, launch->fence, &supervisor};
    struct command command = {
        &argv,    (char *const[]){"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL}, 0, 0, errors, enter,
        &entering};
    bool started;
    if (!supervisor_run(&supervisor, &command, &started, status, error))
        return false;
    if (started || process_explain(errors, sandbox->runtime.name, *status, error))
        return true;
    tool_error_tidy(error);
    return fail_context(error, "%s could not set up the sandbox, so nothing was run",
                        sandbox->runtime.name);
}

void image_sandbox_free(struct image_sandbox *sandbox)
{
    if (sandbox->cache.folder)
        cache_close(&sandbox->cache);
    image_free(&sandbox->image);
    free(sandbox->runtime.program);
}
