#include "images/container.h"

#include "base/file.h"
#include "base/json.h"
#include "base/process.h"

#include <sys/mount.h>

enum {
    COPY_SECONDS = 1800
};

bool container_copy_files(const char *rootfs, const char *folder, struct error *error)
{
    AUTO_FREE char *root = xformat("%s/root", folder);
    AUTO_FREE char *upper = xformat("%s/upper", folder);
    AUTO_FREE char *work = xformat("%s/work", folder);
    AUTO_FREE char *options =
        xformat("userxattr,lowerdir=%s,upperdir=%s,workdir=%s", rootfs, upper, work);
    if (!folder_make(root, 0755, error) || !folder_make(upper, 0755, error) ||
        !folder_make(work, 0700, error))
        return false;
    if (mount("overlay", root, "overlay", MS_NODEV, options) == 0)
        return true;
    /* Some kernels and file systems have no overlays for a user namespace. */
    AUTO_FREE char *cp = NULL;
    AUTO_FREE char *contents = xformat("%s/.", rootfs);
    AUTO_STRINGS struct strings argv = {0};
    if (!program_find("cp", "coreutils", &cp, error))
        return false;
    strings_add(&argv, cp, "-a", "--", contents, root);
    return process_run(&(struct command){.argv = &argv}, COPY_SECONDS, NULL, error) ||
           fail_context(error, "cannot copy the image's files");
}

static json_t *list_of(const char *const *items)
{
    json_t *list = json_array();
    for (; items && *items; items++)
        json_array_append_new(list, json_string(*items));
    return list;
}

static json_t *describe_mounts(const struct strings *binds)
{
    static const char format[] = "{ss ss ss s[ss]}";
    json_t *mounts = json_array();
    json_array_append_new(mounts, json_pack(format, "destination", "/proc", "type", "proc",
                                            "source", "proc", "options", "nosuid", "nodev"));
    json_array_append_new(mounts, json_pack(format, "destination", "/dev", "type", "tmpfs",
                                            "source", "tmpfs", "options", "nosuid", "mode=755"));
    for (size_t i = 0; i + 1 < binds->count; i += 2)
        json_array_append_new(mounts,
                              json_pack("{ss ss ss s[ssss]}", "destination", binds->items[i + 1],
                                        "type", "bind", "source", binds->items[i], "options",
                                        "bind", "ro", "nosuid", "nodev"));
    return mounts;
}

static json_t *describe_process(const struct container *container)
{
    AUTO_JSON json_t *capabilities = list_of(container->capabilities);
    return json_pack("{so so ss sb s{sI sI} s{sO sO sO}}", "args",
                     list_of((const char *const *)container->argv->items), "env",
                     list_of((const char *const *)container->environment->items), "cwd", "/",
                     "noNewPrivileges", true, "user", "uid", (json_int_t)container->uid, "gid",
                     (json_int_t)container->gid, "capabilities", "bounding", capabilities,
                     "effective", capabilities, "permitted", capabilities);
}

bool container_write_bundle(const struct container *container, const char *bundle,
                            struct error *error)
{
    AUTO_JSON json_t *config = json_pack(
        "{ss s{ss} so so s{s[{ss}{ss}{ss}{ss}] s[ss]}}", "ociVersion", "1.0.2", "root", "path",
        container->root, "process", describe_process(container), "mounts",
        describe_mounts(container->binds), "linux", "namespaces", "type", "pid", "type", "mount",
        "type", "ipc", "type", "uts", "readonlyPaths", "/proc/sys", "/proc/sysrq-trigger");
    AUTO_FREE char *path = xformat("%s/config.json", bundle);
    AUTO_BUFFER struct buffer text = {0};
    if (!config)
        return fail(error, "a path or a variable of the container is not UTF-8");
    json_write(config, 0, &text);
    return file_write(path, text.data, text.length, 0644, error);
}
