/* The members of a report that say what was tested, and with which programs. */
#include "canary/report/report.h"

#include "base/crypto/digest.h"
#include "base/os/namespace.h"
#include "canary/targets/range/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A program that is not ours may be execute-only, and is then left out. */
static bool add_build(json_t *builds, const char *name, const char *path, bool ours,
                      struct error *error)
{
    struct digest digest;
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0 && digest_read(fd, &digest)) {
        json_put_text(builds, name, digest.text);
        return true;
    }
    if (!path || (!ours && errno == EACCES))
        return true;
    error_set_errno(error, "cannot read %s for its digest", path);
    return fail_remedy(error, "Make it readable");
}

static bool add_canary(json_t *builds, struct error *error)
{
    return add_build(builds, "canary", "/proc/self/exe", true, error);
}

bool bindings_builds(const struct range *range, json_t **builds, struct error *error)
{
    AUTO_FREE char *proxy = range_proxy_path(range);
    *builds = json_object();
    return add_canary(*builds, error) && add_build(*builds, "egress", range->egress, true, error) &&
           add_build(*builds, "egress-proxy", access(proxy, F_OK) == 0 ? proxy : NULL, true,
                     error) &&
           add_build(*builds, "runtime", range->runtime->program, false, error) &&
           add_build(*builds, "runner", range->runner, false, error);
}

static json_t *describe_pass(const char *id, int64_t uid, int64_t gid, const char *const *rights)
{
    json_t *pass = json_pack("{ss sI sI s[]}", "id", id, "uid", (json_int_t)uid, "gid",
                             (json_int_t)gid, "capabilities");
    for (; rights && *rights; rights++)
        json_add_text(json_object_get(pass, "capabilities"), *rights);
    return pass;
}

/* The user and capabilities of each pass. */
static json_t *bindings_passes(const struct range *range)
{
    if (!range->plan->abilities.chooses_user)
        return json_pack("[{ss}]", "id", "runner");
    return json_pack("[o o o {ss}]",
                     describe_pass("image-user", range->image->uid, range->image->gid, NULL),
                     describe_pass("root", 0, 0, launch_privileges),
                     describe_pass("root-flushed", 0, 0, launch_privileges), "id", "egress-run");
}

static json_t *describe_image(const struct image *image, const char *reference)
{
    json_t *object = json_object();
    json_put_text(object, "reference", reference);
    json_put_text(object, "source", image->source);
    json_put_text(object, "digest", image->digest);
    json_put_number(object, "uid", image->uid);
    json_put_number(object, "gid", image->gid);
    return object;
}

json_t *bindings_of_range(const struct range *range, const char *reference, json_t *builds,
                          json_t *runner_files)
{
    json_t *subject =
        json_pack("{so sO so sb}", "image", describe_image(range->image, reference), "builds",
                  builds, "passes", bindings_passes(range), "rootless", !namespace_privileged());
    json_put_text(subject, "runner", range->runner);
    if (json_array_size(runner_files))
        json_object_set(subject, "runner_files", runner_files);
    json_put_text(subject, "runtime", range->runtime->name);
    return subject;
}

bool bindings_of_live(json_t *live, json_t **subject, struct error *error)
{
    *subject = json_pack("{so s{} s[{ss}]}", "live", live, "builds", "passes", "id", "runner");
    return add_canary(json_object_get(*subject, "builds"), error);
}
