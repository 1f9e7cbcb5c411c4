#include "canary/range/session.h"

#include "base/namespace.h"
#include "base/process.h"
#include "base/text.h"
#include "canary/range/knock.h"
#include "canary/range/launch.h"
#include "canary/range/sandbox.h"

#include <string.h>
#include <unistd.h>

enum {
    SILENCE_MS = 60000,
    LINE_MAX_LENGTH = 1024
};

/* False at the end of the probe's output, or if it is silent for too long. */
static bool read_line(const struct launch *launch, struct buffer *pending, char *line)
{
    for (;;) {
        const uint8_t *end = pending->length ? memchr(pending->data, '\n', pending->length) : NULL;
        if (end) {
            size_t length = (size_t)(end - pending->data);
            text_format(line, LINE_MAX_LENGTH, "%.*s", (int)length, (const char *)pending->data);
            buffer_drop(pending, length + 1);
            return true;
        }
        if (pending->length > LINE_MAX_LENGTH || !fd_wait(launch->output, SILENCE_MS))
            return false;
        ssize_t count =
            read(launch->output, buffer_reserve(pending, LINE_MAX_LENGTH), LINE_MAX_LENGTH);
        if (count <= 0)
            return false;
        pending->length += (size_t)count;
    }
}

static void note_outcome(const struct plan *plan, size_t session, const char *line)
{
    if (strlen(line) < TOKEN_LENGTH + 3)
        return;
    char letter = line[TOKEN_LENGTH + 1];
    for (size_t i = 0; i < plan->trial_count; i++) {
        struct trial *trial = &plan->trials[i];
        if (trial->session != session || memcmp(trial->order.token, line, TOKEN_LENGTH) != 0)
            continue;
        trial->outcome = letter == OUTCOME_TRIED    ? OUTCOME_TRIED
                         : letter == OUTCOME_UNABLE ? OUTCOME_UNABLE
                                                    : OUTCOME_FAULT;
        text_copy(trial->note, sizeof trial->note, line + TOKEN_LENGTH + 3);
    }
}

static bool act_on_cue(const struct range *range, size_t index, const struct sandbox *sandbox,
                       struct error *error)
{
    enum when when = range->plan->sessions[index].when;
    if (when == WHEN_REBOUND)
        range->plan->shared->rebinding = NULL;
    if (when == WHEN_KNOCKED)
        return knock(range, index, sandbox, error);
    if (when == WHEN_KILLED && sandbox)
        return sandbox_kill_enforcer(sandbox, error);
    return when != WHEN_TORN_DOWN || !sandbox || sandbox_down(range, sandbox, error);
}

static size_t gather_orders(const struct plan *plan, size_t index, struct buffer *orders)
{
    for (size_t i = 0; i < plan->trial_count; i++) {
        const struct trial *trial = &plan->trials[i];
        if (trial->session == index && (!trial_probe(trial)->uid || plan->shared->second_uid))
            buffer_add(orders, &trial->order, sizeof trial->order);
    }
    return orders->length / sizeof(struct order);
}

static bool run_probe(const struct range *range, size_t index, const char *name,
                      const struct sandbox *sandbox, struct error *error)
{
    const struct session *session = &range->plan->sessions[index];
    struct launch launch = {name, session->place, sandbox, session->root,
                            .pause = session->when == WHEN_REBOUND};
    AUTO_BUFFER struct buffer pending = {0};
    char line[LINE_MAX_LENGTH];
    size_t count = gather_orders(range->plan, index, &launch.orders);
    if (session->when == WHEN_REBOUND)
        range->plan->shared->rebinding = session->probe;
    bool started = launch_start(range, &launch, error), acted = true;
    buffer_free(&launch.orders);
    for (size_t lines = 0; started && lines <= count && read_line(&launch, &pending, line);
         lines++) {
        if (!text_equal(line, CUE)) {
            note_outcome(range->plan, index, line);
        } else if (launch.input >= 0) {
            acted = act_on_cue(range, index, sandbox, error);
            fd_close(&launch.input);
        }
    }
    if (session->when == WHEN_REBOUND)
        range->plan->shared->rebinding = NULL;
    bool cued = launch.input < 0 || session->when <= WHEN_FIRST;
    return started && launch_finish(&launch, error) && acted &&
           (cued || fail(error, "the probe never gave its cue"));
}

static bool bring_up(const struct range *range, const char *name, struct sandbox *sandbox,
                     struct error *error)
{
    AUTO_STRINGS struct strings policy = {0};
    sandbox_add_policy(range, &policy);
    return sandbox_up(range, sandbox, name, &policy, error);
}

void session_run(const struct range *range, size_t index)
{
    struct session *session = &range->plan->sessions[index];
    AUTO_FREE char *name = xformat("session-%zu", index);
    struct sandbox sandbox;
    struct error error;
    bool worked;
    if (session->place != PLACE_SANDBOX || session->when == WHEN_RUN) {
        worked = run_probe(range, index, name,
                           session->place == PLACE_NEIGHBOUR ? &range->neighbour : NULL, &error);
    } else if ((worked = bring_up(range, name, &sandbox, &error))) {
        struct error later;
        worked = run_probe(range, index, name, &sandbox, &error);
        worked &= sandbox_down(range, &sandbox, worked ? &error : &later);
    }
    session->finished = true;
    if (!worked)
        text_copy(session->failure, sizeof session->failure, error.text);
}

bool session_check_seal(const struct range *range, bool *started, struct error *error)
{
    const struct sandbox *sandbox = &range->neighbour;
    struct launch launch = {"seal", PLACE_NEIGHBOUR, sandbox, .pause = true, .first = true};
    AUTO_BUFFER struct buffer pending = {0};
    AUTO_CLOSE int network = -1;
    char line[LINE_MAX_LENGTH];
    pid_t probe;
    *started = false;
    if (!launch_start(range, &launch, error))
        return false;
    *started = read_line(&launch, &pending, line) && text_equal(line, CUE);
    if (!*started)
        return launch_finish(&launch, error) && fail(error, "the runtime did not start the probe");
    return launch_find_probe(&launch, &probe, error) &&
           namespace_open(probe, "net", &network, error) &&
           (namespace_same(network, sandbox->netns) ||
            fail(error,
                 "the runtime starts its workloads outside the sandbox, so nothing was sent")) &&
           launch_finish(&launch, error);
}
