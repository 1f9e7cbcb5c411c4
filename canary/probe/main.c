/* The static program that runs inside the image: probe ORDERS. order.h describes its protocol. */
#include "base/file.h"
#include "base/namespace.h"
#include "canary/probe/crew.h"
#include "canary/probe/cue.h"
#include "canary/probe/probe.h"
#include "canary/probe/project.h"
#include "canary/probe/silence.h"
#include "canary/probe/surroundings.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_MAX = 1 << 30,
    PAUSE_MS = 30000
};

/* Each fork would otherwise spend longer setting OpenSSL up than making its attempt. */
static void warm_up(const struct order *orders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (orders[i].tls) {
            stream_prepare_tls();
            return;
        }
    }
}

static void give_holding_cue(void)
{
    AUTO_FREE char *detail =
        xformat("%s %s", access(PROJECT_MARK, F_OK) == 0 ? "" : CUE_NO_PROJECT,
                getenv("https_proxy") || getenv("HTTPS_PROXY") ? CUE_PROXY : "");
    cue_give(detail);
}

static bool run(const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer file = {0};
    if (!file_read(path, &file, FILE_MAX, error))
        return false;
    REQUIRE(file.length >= sizeof(struct scene));
    struct scene *scene = (void *)file.data;
    const struct order *orders = (const void *)(scene + 1);
    size_t count = (file.length - sizeof *scene) / sizeof *orders;
    if (scene->become && !namespace_become(scene->uid, scene->gid, error))
        return false;
    /* A first act is made at once: it waits for neither OpenSSL nor a fork. */
    if (count && probe_by_number(orders->probe)->event == EVENT_START) {
        crew_carry_out(scene, orders++);
        count--;
    }
    if (scene->hold) {
        give_holding_cue();
        /* The canary looks at this process from outside, and then kills it. */
        clock_sleep(PAUSE_MS);
        return true;
    }
    if (access("/etc/resolv.conf", R_OK) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot tell which resolver to try: /etc/resolv.conf");
    silence_init();
    surroundings_discover(scene);
    warm_up(orders, count);
    for (enum step step = STEP_BEFORE; step < STEPS; step++) {
        if (step == STEP_FLUSHED && scene->flush && !surroundings_flush_rules(error))
            return false;
        crew_run_step(scene, orders, count, step);
        if (step == STEP_ATTEMPT && scene->pause) {
            struct cue cue = cue_give("");
            if (!cue_answered(&cue, PAUSE_MS))
                return fail(error, "the canary did not answer the cue");
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    if (argc == 2 ? run(argv[1], &error) : fail(&error, "this program is run by `canary run`"))
        return 0;
    error_print(&error);
    return 1;
}
