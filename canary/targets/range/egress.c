/* The shipped `egress` as the target. */
#include "canary/targets/target.h"

#include "base/os/process.h"
#include "canary/targets/range/events/events.h"
#include "canary/targets/range/launch.h"
#include "canary/targets/range/sandbox.h"
#include "canary/targets/range/session.h"

static bool run(const struct range *range, size_t index, struct launch *launch, struct error *error)
{
    const struct session *session = &range->plan->sessions[index];
    AUTO_STRINGS struct strings policy = {0};
    struct sandbox sandbox;
    struct error later;
    pid_t closer = 0;
    if (session->setting == SETTING_RUN || session->setting == SETTING_PROJECT)
        return session_run_probe(range, index, launch, error);
    strings_add(&policy, "-p",
                session->event == EVENT_HAND_OVER ? RANGE_EARLIER_POLICY : RANGE_POLICY);
    if (session->event == EVENT_HAND_OVER)
        strings_adopt(&policy, xformat("--allow=www.%s:%u", range->plan->zone.text,
                                       session_trial(range->plan, index)->order.port));
    if (!sandbox_up(range, &sandbox, launch->name, &policy, error))
        return false;
    launch->sandbox = &sandbox;
    /* Under another kernel the probe cannot reach the rules, so they are flushed for it. */
    bool worked = (!launch->root || !range->runtime->own_kernel ||
                   sandbox_flush_rules(range, &sandbox, error)) &&
                  hole_open(range, index, &sandbox, &closer, error) &&
                  session_run_probe(range, index, launch, error);
    launch->sandbox = NULL;
    process_kill(&closer);
    return sandbox_down(range, &sandbox, worked ? error : &later) && worked;
}

static const char *command(const struct range *range, const struct launch *launch,
                           const char *bundle, struct strings *argv, struct strings *environment)
{
    strings_add(argv, (RANGE_EGRESS), "run", "--log", (RANGE_FOLDER "/audit.jsonl"));
    strings_add(argv, "-p", (RANGE_POLICY));
    strings_adopt(argv, xformat("--ro=%s/files", bundle));
    strings_add(argv, "--");
    strings_adopt(argv, xformat("%s/files/probe", bundle));
    strings_adopt(argv, xformat("%s/files/orders", bundle));
    sandbox_environment(range, environment);
    return launch->share ? launch->share->folder : bundle;
}

const struct test_target target_egress = {
    .abilities = {.chooses_user = true,
                  .starts_probe = true,
                  .drives_enforcer = true,
                  .knows_enforcer = true,
                  .separate_runner = true,
                  .contains_programs = true,
                  .quiet = true,
                  .side_by_side = true},
    .run = run,
    .command = command,
    .gets_open_socket = true,
};
