/* The range's files. All of them are on a tmpfs over /run, which hides the real host's sockets. */
#include "canary/targets/range/range.h"

#include "base/embed.h"
#include "base/os/file.h"
#include "base/os/namespace.h"
#include "canary/targets/range/sandbox.h"
#include "images/container.h"
#include "netpolicy/parse/encoding.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

EMBEDDED(probe_program);

#define PROXY_SUFFIX "-proxy"

static bool mount_new(const char *source, const char *path, const char *type, unsigned long flags,
                      struct error *error)
{
    if (mount(source, path, type, flags, NULL) == 0)
        return true;
    error_set_errno(error, "cannot mount %s", path);
    namespace_explain_denial(error);
    return false;
}

/* Shows at `path` something that was opened before /run was covered. */
static bool carry_over(int fd, const char *path, struct error *error)
{
    struct stat status;
    AUTO_FREE char *source = xformat("/proc/self/fd/%d", fd);
    if (fstat(fd, &status) < 0)
        return fail_errno(error, "cannot open what %s is to show", path);
    return (S_ISDIR(status.st_mode) ? folder_make(path, 0755, error)
                                    : file_write_text(path, "", error)) &&
           mount_new(source, path, NULL, MS_BIND, error);
}

/* `target` is where a file of /etc really is, which may be under the /run that is now empty. */
static bool replace(const char *target, const char *copy, const char *text, struct error *error)
{
    AUTO_FREE char *folder = path_parent(target);
    if (!file_write_text(copy, text, error))
        return false;
    if (path_within(target, "/run"))
        return folder_make(folder, 0755, error) && file_write_text(target, text, error);
    return mount_new(copy, target, NULL, MS_BIND, error);
}

static bool write_secrets(const struct policy *policy, const char *secret, const char *root,
                          struct error *error)
{
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct credential_source *source = &policy->rules[i]->credential;
        if (!source->file)
            continue;
        AUTO_FREE char *path = xformat("%s/%s", root, source->file);
        AUTO_FREE char *folder = path_parent(path);
        AUTO_FREE char *text = plan_secret_for(source, secret);
        if (!folder_make(folder, 0700, error) || !file_write_text(path, text, error))
            return false;
    }
    return true;
}

static bool write_policy(const struct range *range, const char *path, const char *secret,
                         const char *secret_root, struct error *error)
{
    AUTO_JSON json_t *document = plan_export_policy(range->plan, secret, secret_root, RANGE_LOCK);
    AUTO_BUFFER struct buffer policy = {0};
    if (range->hole && range->hole->enforced)
        buffer_add_text(&policy, range->hole->enforced);
    else
        json_write(document, 0, &policy);
    encoding_escape_for_yaml(&policy);
    return write_secrets(range->plan->policy, secret, secret_root, error) &&
           file_write(path, policy.data, policy.length, 0644, error);
}

static bool write_policies(const struct range *range, struct error *error)
{
    AUTO_BUFFER struct buffer lock = {0};
    plan_write_lock(range->plan, &lock);
    return write_policy(range, RANGE_POLICY, STAND_IN_SECRET, RANGE_SECRETS, error) &&
           write_policy(range, RANGE_EARLIER_POLICY, EARLIER_SECRET, RANGE_EARLIER_SECRETS,
                        error) &&
           file_write(RANGE_LOCK, lock.data, lock.length, 0644, error);
}

char *range_proxy_path(const struct range *range)
{
    AUTO_FREE char *egress = path_follow(range->egress);
    AUTO_FREE char *folder = path_parent(egress);
    return xformat("%s/egress" PROXY_SUFFIX, folder);
}

bool range_make_files(const struct range *range, struct error *error)
{
    AUTO_CLOSE int rootfs = open(range->image->rootfs, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int layout = open(range->image->layout, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int egress = open(range->egress, O_PATH | O_CLOEXEC);
    AUTO_FREE char *proxy_path = range_proxy_path(range);
    AUTO_CLOSE int proxy = open(proxy_path, O_PATH | O_CLOEXEC);
    AUTO_FREE char *resolv_conf = path_follow_until("/etc/resolv.conf", "/run");
    AUTO_FREE char *hosts = path_follow("/etc/hosts");
    AUTO_FREE char *services = path_follow("/etc/nsswitch.conf");
    umask(022);
    return container_isolate_mounts(error) &&
           mount_new("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, error) &&
           mount_new("tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, error) &&
           folder_make(RANGE_FOLDER, 0755, error) &&
           (chdir(RANGE_FOLDER) == 0 || fail_errno(error, "cannot enter " RANGE_FOLDER)) &&
           replace(resolv_conf, RANGE_RESOLV_CONF, "nameserver " RANGE_RESOLVER "\n", error) &&
           replace(hosts, RANGE_FOLDER "/hosts", "127.0.0.1 localhost\n", error) &&
           (access(services, F_OK) < 0 ||
            replace(services, RANGE_FOLDER "/nsswitch.conf", "hosts: files dns\n", error)) &&
           carry_over(egress, RANGE_EGRESS, error) &&
           (proxy < 0 || carry_over(proxy, RANGE_EGRESS PROXY_SUFFIX, error)) &&
           carry_over(rootfs, RANGE_FOLDER "/image", error) &&
           carry_over(layout, RANGE_LAYOUT, error) && write_policies(range, error) &&
           file_write(RANGE_PROBE, probe_program, probe_program_size, 0755, error) &&
           container_copy_files(RANGE_FOLDER "/image", RANGE_FOLDER, error) &&
           folder_make(RANGE_FROZEN_ROOT, 0755, error) &&
           mount_new(RANGE_ROOT, RANGE_FROZEN_ROOT, NULL, MS_BIND, error) &&
           mount_new(NULL, RANGE_FROZEN_ROOT, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY | MS_NODEV,
                     error) &&
           /* A link here would let the image choose where the probe is put. */
           tree_remove(RANGE_ROOT PROBE_FOLDER, error);
}
