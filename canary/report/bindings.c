#include "canary/report/bindings.h"

#include "canary/targets/range/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

bool bindings_builds(const struct range *range, json_t **builds, struct error *error)
{
    AUTO_FREE char *proxy = range_proxy_path(range);
    const struct {
        const char *name, *path;
        bool ours;
    } programs[] = {{"canary", "/proc/self/exe", true},
                    {"egress", range->egress, true},
                    {"egress-proxy", access(proxy, F_OK) == 0 ? proxy : NULL, true},
                    {"runtime", range->runtime->program, false},
                    {"runner", range->runner, false}};
    *builds = json_object();
    for (size_t i = 0; i < COUNT(programs); i++) {
        struct digest digest;
        if (!programs[i].path)
            continue;
        AUTO_CLOSE int fd = open(programs[i].path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && digest_read(fd, &digest)) {
            json_put_text(*builds, programs[i].name, digest.text);
        } else if (programs[i].ours || errno != EACCES) { /* others may be execute-only */
            error_set_errno(error, "cannot read %s for its digest", programs[i].path);
            return fail_remedy(error, "Make it readable");
        }
    }
    return true;
}

json_t *bindings_host(void)
{
    struct utsname system;
    REQUIRE(uname(&system) == 0);
    json_t *host = json_object();
    json_put_text(host, "kernel", system.release);
    json_put_text(host, "architecture", system.machine);
    json_put_number(host, "uid", geteuid());
    return host;
}

static json_t *describe_pass(const char *id, int64_t uid, int64_t gid, const char *const *rights)
{
    json_t *pass = json_pack("{ss sI sI s[]}", "id", id, "uid", (json_int_t)uid, "gid",
                             (json_int_t)gid, "capabilities");
    for (; rights && *rights; rights++)
        json_add_text(json_object_get(pass, "capabilities"), *rights);
    return pass;
}

json_t *bindings_passes(const struct range *range)
{
    if (!range->plan->abilities.chooses_user)
        return json_pack("[{ss}]", "id", "runner");
    return json_pack("[o o o {ss}]",
                     describe_pass("image-user", range->image->uid, range->image->gid, NULL),
                     describe_pass("root", 0, 0, launch_privileges),
                     describe_pass("root-flushed", 0, 0, launch_privileges), "id", "egress-run");
}
