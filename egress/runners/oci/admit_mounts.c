/* Refuses a container that is given files of the host which would undo its fence. */
#include "egress/runners/oci/admit.h"

#include "base/os/file.h"
#include "base/text.h"
#include "egress/runners/settings.h"
#include "egress/sandbox/state.h"
#include "images/spec.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    TABLE_MAX = 64 << 20,
    PATH_COLUMN = 7
};

static bool has_option(const json_t *mount, const char *option)
{
    AUTO_STRINGS struct strings options = {0};
    spec_read_list(json_object_get(mount, "options"), &options);
    return strings_contain(&options, option);
}

static bool is_bind(const json_t *mount)
{
    return json_has_text(mount, "type", "bind") || has_option(mount, "bind") ||
           has_option(mount, "rbind");
}

/* Podman's -v FOLDER:PATH:O shows a folder of the host as a layer of an overlay. */
static void list_layers(const json_t *mount, const char *bundle, struct strings *sources)
{
    static const char key[] = "lowerdir=";
    AUTO_STRINGS struct strings options = {0};
    spec_read_list(json_object_get(mount, "options"), &options);
    for (size_t i = 0; i < options.count; i++) {
        if (!text_starts(options.items[i], key))
            continue;
        for (char *rest = options.items[i] + strlen(key), *layer; (layer = strsep(&rest, ":"));)
            strings_adopt(sources, spec_resolve(bundle, layer));
    }
}

/* The paths of the host that the container sees, or only those that it can change. */
static void list_sources(const json_t *config, const char *bundle, bool only_writable,
                         struct strings *sources)
{
    const json_t *root = json_object_get(config, "root"), *mount;
    size_t i;
    if (!only_writable || !json_is_true(json_object_get(root, "readonly")))
        strings_adopt(sources, spec_resolve(bundle, json_get_text(root, "path")));
    json_array_foreach (json_object_get(config, "mounts"), i, mount) {
        bool writable = !has_option(mount, "ro") || has_option(mount, "rw");
        if (is_bind(mount) && (writable || !only_writable))
            strings_adopt(sources, spec_resolve(bundle, json_get_text(mount, "source")));
        if (!only_writable)
            list_layers(mount, bundle, sources);
    }
}

/* The source that holds `path` or lies in it, or NULL. A link counts where it is, and where it
 * leads, since whoever can replace the link chooses the file. */
static const char *find_overlap(const struct strings *sources, const char *path)
{
    AUTO_FREE char *real = path_follow(path);
    AUTO_FREE char *link = path_follow_until(path, "/");
    for (size_t i = 0; i < sources->count; i++) {
        const char *source = sources->items[i];
        if (path_within(real, source) || path_within(link, source) || path_within(source, real))
            return source;
    }
    return NULL;
}

struct overlap {
    const char *path, *source;
};

/* The same for the first of `paths` that has one. */
static bool find_any_overlap(const struct strings *sources, const struct strings *paths,
                             struct overlap *found)
{
    for (size_t i = 0; i < paths->count; i++) {
        *found = (struct overlap){paths->items[i], find_overlap(sources, paths->items[i])};
        if (found->source)
            return true;
    }
    return false;
}

static bool is_socket(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

static bool is_runtime_socket(const char *path)
{
    static const char *const names[] = {
        "docker.sock", "containerd.sock",  "containerd.sock.ttrpc", "podman.sock",
        "crio.sock",   "cri-dockerd.sock", "buildkitd.sock",        NULL};
    return text_listed(basename(path), names);
}

/* Appends the path, as it was bound, of each Unix socket in this network namespace that has one. */
static bool list_bound_sockets(struct strings *paths, struct error *error)
{
    AUTO_BUFFER struct buffer table = {0};
    if (!file_read("/proc/net/unix", &table, TABLE_MAX, error))
        return false;
    char *rest = buffer_text(&table);
    strsep(&rest, "\n"); /* the headings */
    for (const char *path; (path = strsep(&rest, "\n"));) {
        for (int column = 0; column < PATH_COLUMN; column++) {
            path += strcspn(path, " ");
            path += strspn(path, " ");
        }
        if (*path && *path != '@')
            strings_add(paths, path);
    }
    return true;
}

/* The kernel lists only this network namespace's sockets, so the usual places are added. */
static bool list_sockets(const struct strings *sources, struct strings *runtimes,
                         struct strings *others, struct error *error)
{
    AUTO_STRINGS struct strings all = {0};
    strings_add(&all, "/run/docker.sock", "/run/containerd/containerd.sock",
                "/run/podman/podman.sock", "/run/crio/crio.sock");
    strings_add_all(&all, (const char *const *)sources->items);
    if (!list_bound_sockets(&all, error))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i][0] != '/' || !is_socket(all.items[i]))
            continue;
        AUTO_FREE char *socket = path_follow(all.items[i]);
        if (is_runtime_socket(socket))
            strings_add(runtimes, socket);
        else if (!strings_contain(sources, socket)) /* else the operator chose it by name */
            strings_add(others, socket);
    }
    return true;
}

static bool admit_processes(const struct strings *sources, struct error *error)
{
    struct statfs system;
    for (size_t i = 0; i < sources->count; i++)
        if (statfs(sources->items[i], &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
            return fail(error, "the host's processes are mounted in it. Leave out the mount of %s",
                        sources->items[i]);
    return true;
}

bool admit_mounts(const json_t *config, const char *bundle, const struct settings *settings,
                  struct error *error)
{
    AUTO_STRINGS struct strings sources = {0}, writable = {0};
    AUTO_STRINGS struct strings runtimes = {0}, sockets = {0}, policies = {0}, secrets = {0};
    AUTO_STRINGS struct strings locks = {0};
    AUTO_FREE char *states = state_folder();
    struct overlap found;
    list_sources(config, bundle, false, &sources);
    list_sources(config, bundle, true, &writable);
    strings_add(&policies, settings_policies(settings));
    settings_list_policies(settings, &policies);
    settings_list_files(settings, &secrets, &locks);
    if (!list_sockets(&sources, &runtimes, &sockets, error))
        return false;

    if (find_any_overlap(&sources, &runtimes, &found))
        return fail(error,
                    "the runtime socket %s is mounted in it, and could start a container with "
                    "no fence. Leave out the mount of %s",
                    found.path, found.source);
    if (!admit_processes(&sources, error))
        return false;
    if ((found.source = find_overlap(&sources, states)))
        return fail(error,
                    "the controls of every sandbox, in %s, are mounted in it. Leave out the "
                    "mount of %s",
                    states, found.source);
    if (find_any_overlap(&writable, &policies, &found))
        return fail(error,
                    "it could change the policies in %s. Leave out the mount of %s, or make it "
                    "read-only",
                    found.path, found.source);
    if (find_any_overlap(&writable, &locks, &found))
        return fail(error,
                    "it could change the lock or the credential's program %s. Leave out the mount "
                    "of %s, make it read-only, "
                    "or name a copy that is outside it",
                    found.path, found.source);
    if (find_any_overlap(&sources, &secrets, &found))
        return fail(error,
                    "a credential's secret, %s, is mounted in it. Leave out the mount of %s, "
                    "or move the secret",
                    found.path, found.source);
    if (find_any_overlap(&sources, &sockets, &found))
        return fail(error,
                    "the host's socket %s is mounted in it, and leads past the fence. Leave "
                    "out the mount of %s, or also mount the socket by name to allow it",
                    found.path, found.source);
    return true;
}

bool admit_log_place(const json_t *config, const char *bundle, const json_t *description,
                     struct error *error)
{
    AUTO_STRINGS struct strings sources = {0};
    const char *log = json_get_text(description, "log");
    struct stat status;
    /* A device such as /dev/null keeps nothing. */
    if (stat(log, &status) == 0 && S_ISCHR(status.st_mode))
        return true;
    list_sources(config, bundle, false, &sources);
    const char *source = find_overlap(&sources, log);
    if (source)
        return fail(error,
                    "the container is refused: the audit log, %s, is mounted in it. Leave out the "
                    "mount of %s, or move the log with --egress-up=--log=FILE",
                    log, source);
    return true;
}
