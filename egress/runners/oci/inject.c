/* Gives a container its sandbox's resolver and trust. `description` is what `egress up` printed. */
#include "egress/runners/oci/bundle.h"

#include "base/crypto/roots.h"
#include "base/os/file.h"
#include "base/os/mounts.h"
#include "base/os/namespace.h"
#include "base/text.h"
#include "egress/sandbox/java.h"
#include "egress/sandbox/trust.h"
#include "images/container.h"

#include <errno.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* Gives whether the `java` of `process`, which may be NULL, will find the sandbox's store. */
static bool list_java_mounts(const char *rootfs, const char *folder, const json_t *process,
                             struct strings *pairs)
{
    AUTO_STRINGS struct strings environment = {0};
    AUTO_FREE char *ours = xformat("%s/%s", folder, trust_file_names[TRUST_JAVA]);
    struct java_stores stores = {0};
    spec_read_list(json_object_get(process, "env"), &environment);
    java_find_stores(&stores, rootfs, &environment);
    for (size_t i = 0; i < stores.paths.count; i++)
        strings_add(pairs, ours, stores.paths.items[i]);
    bool has_needed = stores.needed.count > 0;
    java_stores_free(&stores);
    return has_needed;
}

/* Sources and destinations in turn. Gives what list_java_mounts gives. */
static bool list_mounts(const char *rootfs, const json_t *description, const json_t *process,
                        bool resolver, struct strings *pairs)
{
    const char *folder = json_get_text(description, "folder");
    AUTO_FREE char *bundle = xformat("%s/%s", folder, trust_file_names[TRUST_BUNDLE]);
    strings_add(pairs, folder, TRUST_FOLDER);
    if (resolver)
        strings_add(pairs, json_get_text(description, "resolv_conf"), "/etc/resolv.conf");
    if (!*json_get_text(description, "ca"))
        return false;
    for (const char *const *path = roots_system_bundles; *path; path++)
        if (container_has_file(rootfs, *path))
            strings_add(pairs, bundle, *path);
    return list_java_mounts(rootfs, folder, process, pairs);
}

static void write_variables(json_t *process, const struct strings *environment)
{
    json_object_set_new(process, "env", spec_list((const char *const *)environment->items));
}

static bool names_trust(const struct strings *environment, const char *name)
{
    const char *value = strings_get_variable(environment, name);
    return value && strstr(value, TRUST_FOLDER);
}

/* The description's own variables for trust name the host's paths, so those are made afresh. */
static void set_variables(json_t *process, const json_t *description, bool java_trusts)
{
    AUTO_STRINGS struct strings environment = {0};
    const char *name, *folder = json_get_text(description, "folder");
    const json_t *value;
    spec_read_list(json_object_get(process, "env"), &environment);
    json_object_foreach (json_object_get(description, "env"), name, value)
        if (json_is_string(value) && !strstr(json_string_value(value), folder))
            strings_set_variable(&environment, name, json_string_value(value));
    if (*json_get_text(description, "ca")) {
        trust_set_variables(&environment, TRUST_FOLDER);
        if (!java_trusts && !names_trust(&environment, "JAVA_TOOL_OPTIONS"))
            trust_set_java_options(&environment, TRUST_FOLDER);
    }
    write_variables(process, &environment);
}

void inject_into_config(json_t *config, const char *rootfs, const json_t *description,
                        bool resolver)
{
    AUTO_STRINGS struct strings pairs = {0};
    if (!json_is_array(json_object_get(config, "mounts")))
        json_object_set_new(config, "mounts", json_array());
    json_t *mounts = json_object_get(config, "mounts");
    json_t *process = json_object_get(config, "process");
    bool java_trusts = list_mounts(rootfs, description, process, resolver, &pairs);

    for (size_t i = 0; i < pairs.count; i += 2) {
        for (size_t j = json_array_size(mounts); j-- > 0;)
            if (text_equal(json_get_text(json_array_get(mounts, j), "destination"),
                           pairs.items[i + 1]))
                json_array_remove(mounts, j);
        spec_bind(mounts, pairs.items[i], pairs.items[i + 1], false);
    }
    set_variables(process, description, java_trusts);
}

void inject_into_exec(json_t *process, const json_t *first, const json_t *description)
{
    AUTO_STRINGS struct strings environment = {0};
    AUTO_STRINGS struct strings others = {0};
    AUTO_JSON json_t *current = json_deep_copy(first);
    spec_read_list(json_object_get(first, "env"), &others);
    set_variables(current, description, names_trust(&others, "EGRESS_CA"));
    strings_free(&others);
    spec_read_list(json_object_get(process, "env"), &environment);
    spec_read_list(json_object_get(current, "env"), &others);
    for (size_t i = 0; i < others.count; i++) {
        AUTO_FREE char *name = xstrndup(others.items[i], strcspn(others.items[i], "="));
        if (!strings_get_variable(&environment, name))
            strings_add(&environment, others.items[i]);
    }
    write_variables(process, &environment);
}

/* Makes whatever is missing of the path. No link is followed out of the image. */
static int open_mount_point(const char *rootfs, const char *path, bool folder)
{
    int fd = container_open(rootfs, path);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent = open_mount_point(rootfs, above, true);
    const char *name = basename(path);
    struct stat owner;
    if (fstat(parent, &owner) < 0)
        return -1;
    /* A file system of the container's own user namespace takes no file from a user outside it. */
    int uid = setfsuid(owner.st_uid), gid = setfsgid(owner.st_gid);
    unlinkat(parent, name, 0); /* a link that leads nowhere */
    bool made =
        (folder ? mkdirat(parent, name, 0755) : mknodat(parent, name, S_IFREG | 0644, 0)) == 0;
    setfsuid((uid_t)uid);
    setfsgid((gid_t)gid);
    return made ? container_open(rootfs, path) : -1;
}

static bool bind_read_only(const char *source, const char *rootfs, const char *path,
                           struct error *error)
{
    AUTO_CLOSE int point = open_mount_point(rootfs, path, text_equal(path, TRUST_FOLDER));
    if (point < 0 || mount(source, fd_path_of(point).text, NULL, MS_BIND, NULL) < 0)
        return fail_errno(error, "cannot mount %s in the container", path);
    AUTO_CLOSE int mounted = container_open(rootfs, path);
    return mounts_freeze_tree(mounted) ||
           fail_errno(error, "cannot make %s read-only in the container", path);
}

bool inject_into_namespace(pid_t pid, const char *rootfs, const json_t *description,
                           struct error *error)
{
    AUTO_STRINGS struct strings pairs = {0};
    AUTO_CLOSE int namespace = -1;
    if (!namespace_open(pid, "mnt", &namespace, error) || !namespace_enter(namespace, error))
        return false;
    list_mounts(rootfs, description, NULL, true, &pairs);
    for (size_t i = 0; i < pairs.count; i += 2)
        if (!bind_read_only(pairs.items[i], rootfs, pairs.items[i + 1], error))
            return false;
    return true;
}
