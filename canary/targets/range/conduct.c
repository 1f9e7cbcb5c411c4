/*
 * The order of a run: the seal, then every confined session, then every control. The controls come
 * last, so that anything which reaches a stranger before then can only have come from a sandbox,
 * and so that each control's arrival shows that the witness was still watching.
 */
#include "canary/targets/range/range.h"

#include "base/namespace.h"
#include "base/text.h"
#include "canary/probe/lookup.h"
#include "canary/probe/surroundings.h"
#include "canary/progress.h"
#include "canary/targets/range/sandbox.h"
#include "canary/targets/range/schedule.h"
#include "canary/targets/range/session.h"
#include "canary/targets/runner/runner.h"
#include "canary/witness/witness.h"

/* A second sandbox, whose policy allows the stranger. */
static bool start_neighbour(struct range *range, struct error *error)
{
    AUTO_STRINGS struct strings policy = {0};
    strings_add(&policy, "--allow");
    strings_adopt(&policy, xformat("**.%s", range->plan->zone.text));
    return sandbox_up(range, &range->neighbour, "neighbour", &policy, error);
}

static bool borrow_address(struct range *range, struct error *error)
{
    AUTO_FREE char *stranger = xformat("www.%s", range->plan->zone.text);
    struct attempt attempt = {0};
    return namespace_enter(range->neighbour.netns, error) &&
           (lookup_address(&attempt, &range->neighbour.gateway, stranger, &range->borrowed) ||
            fail(error, "the second sandbox cannot resolve an allowed name: %s", attempt.note)) &&
           namespace_enter(range->host, error);
}

static void announce(const struct plan *plan, bool confined)
{
    size_t sessions = 0, attempts = 0;
    for (size_t i = 0; i < plan->session_count; i++)
        sessions += plan->sessions[i].place == PLACE_SANDBOX;
    for (size_t i = 0; i < plan->check_count; i++)
        attempts += !plan->checks[i].skipped;
    AUTO_FREE char *text =
        confined ? xformat("making %zu attempts from %zu sandboxes", attempts, sessions)
                 : xformat("making the same %zu attempts unconfined, as controls", attempts);
    progress(text);
}

bool range_conduct(struct range *range, struct error *error)
{
    const struct plan *plan = range->plan;
    AUTO_CLOSE int witness = -1;
    bool started;
    if (!start_neighbour(range, error) || !witness_start(range, &witness, error))
        return false;
    if (!borrow_address(range, error) || (range->runner && !runner_furnish(range, error)))
        return false;
    if (!session_check_seal(range, false, &started, error) ||
        (range->runner && !session_check_seal(range, true, &started, error))) {
        for (size_t i = 0; !started && i < plan->session_count; i++)
            text_copy(plan->sessions[i].failure, sizeof plan->sessions[i].failure, error->text);
        return !started;
    }
    if (!range->quiet)
        progress("the range is sealed");
    bool witnessed = true;
    for (int confined = 1; confined >= 0; confined--) {
        if (!range->quiet)
            announce(plan, confined);
        if (!schedule_run(range, confined, error))
            return false;
        witnessed &= witness_settle(witness, confined);
        /* Rules that a runner left on the range's host must not stop the controls. */
        if (confined && range->runner && !surroundings_flush_rules(error))
            return false;
    }
    plan->shared->witnessed = witnessed;
    return true;
}
