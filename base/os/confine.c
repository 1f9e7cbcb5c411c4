#include "base/os/confine.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

/* Each version of Landlock knows more than the last, and more than Debian 12's headers do. */
static int make_ruleset(void)
{
    enum {
        BIND_TCP = 1,
        ABSTRACT_SOCKETS_AND_SIGNALS = 3
    };
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    int file_rights = 13 + (version >= 2) + (version >= 3) + (version >= 5);
    const uint64_t denied[] = {(1U << file_rights) - 1, version >= 4 ? BIND_TCP : 0,
                               version >= 6 ? ABSTRACT_SOCKETS_AND_SIGNALS : 0};
    return version < 1 ? -1 : (int)syscall(SYS_landlock_create_ruleset, denied, sizeof denied, 0);
}

/*
 * A folder that has been removed can never hold anything. If this fails too, there is the filter.
 */
static void enter_empty_root(void)
{
    char folder[] = "/tmp/egress-empty-XXXXXX";
    if (!mkdtemp(folder))
        return;
    bool empty = chdir(folder) == 0;
    empty &= rmdir(folder) == 0;
    empty = empty && (chroot(".") == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot(".") == 0));
    (void)empty;
}

static bool lose_files(const char *who, struct error *error)
{
    AUTO_CLOSE int ruleset = make_ruleset();
    if (ruleset < 0)
        enter_empty_root();
    return ruleset < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 ||
           fail_errno(error, "%s cannot give up the file system", who);
}

/* The root of a container or a user namespace may have no other user, or no right to become one. */
static bool is_done_or_impossible(int result)
{
    return result == 0 || errno == EPERM || errno == EINVAL;
}

static bool drop_privileges(const char *who, bool leave_root, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    bool settled = !leave_root || geteuid() != 0 ||
                   (is_done_or_impossible(setgroups(0, NULL)) &&
                    is_done_or_impossible(setresgid(NOBODY, NOBODY, NOBODY)) &&
                    is_done_or_impossible(setresuid(NOBODY, NOBODY, NOBODY)));
    return (settled && syscall(SYS_capset, &header, none) == 0) ||
           fail_errno(error, "%s cannot give up its privileges", who);
}

static bool lower_limit(unsigned resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = limit.rlim_cur < most ? limit.rlim_cur : most;
    return setrlimit(resource, &limit) == 0;
}

static bool load_filter(const struct confinement *confinement, struct error *error)
{
    struct sock_fprog program = {
        (unsigned short)(confinement->filter_size / sizeof(struct sock_filter)),
        (struct sock_filter *)confinement->filter};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)
        return true;
    error_set_errno(error, "%s cannot load its seccomp filter", confinement->who);
    return fail_remedy(error, "The kernel needs CONFIG_SECCOMP_FILTER");
}

bool confine_self(const struct confinement *confinement, struct error *error)
{
    const char *who = confinement->who;
    int death_signal = 0;
    pid_t parent = getppid();
    if (prctl(PR_GET_PDEATHSIG, &death_signal) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "%s cannot set no_new_privs", who);
    if (!lose_files(who, error) || !drop_privileges(who, confinement->leave_root, error))
        return false;
    /* A change of user undoes the first two. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, death_signal) < 0 ||
        !lower_limit(RLIMIT_CORE, 0) ||
        !lower_limit(RLIMIT_DATA, (rlim_t)confinement->memory_mib << 20))
        return fail_errno(error, "%s cannot set its limits", who);
    return (getppid() == parent || fail(error, "%s's parent has ended", who)) &&
           load_filter(confinement, error);
}
