#include "base/os/process.h"
#include "base/text.h"
#include "egress/commands/commands.h"
#include "egress/commands/follower.h"
#include "netpolicy/kernel/adopt.h"
#include "netpolicy/scope.h"

#include <string.h>

const char up_help[] =
    "Usage: egress up NAME [POLICY] [OPTIONS]\n\n"
    "Makes a network namespace that reaches only what the policy allows, and prints JSON that\n"
    "says how to join it. The runner must confine everything else: see "
    "docs/lifecycle.md.\n\n" POLICY_FLAGS_HELP SECRET_FLAGS_HELP "\n"
    "Sandbox:\n"
    "  --netns PATH          fence this namespace, which must have no link, and make none\n"
    "  --tap                 make a tap for a microVM\n"
    "  --address IP          also give the sandbox this address, and deliver inbound to it\n"
    "  --until PID           go down when this process ends\n"
    "  --follow              reload whenever the policy's files change\n"
    "  --trust               make the certificate authority now, for rules that come "
    "later\n" PUBLISH_FLAG_HELP "\n" MODE_FLAGS_HELP "\n" WHO_FLAGS_HELP "\n" UPSTREAM_FLAGS_HELP
    "\n"
    "Examples:\n"
    "  egress up build-42 --allow example.com\n"
    "  egress up job-7 -p policy.yaml --netns /proc/4242/ns/net --until 4242\n";

struct up {
    struct sandbox sandbox;
    const char *netns, *until_flag;
    struct strings addresses, published;
    int until;
    struct digest loaded; /* for --follow */
};

static bool read_flags(struct up *up, struct args *args, struct error *error)
{
    struct settings *settings = &up->sandbox.settings;
    bool *tap = &up->sandbox.fence.plan.tap;
    while (args_more(args))
        if (!settings_flag(settings, args) && !settings_mode_flag(settings, args) &&
            !args_flag(args, "--follow", &settings->follows) &&
            !args_once(args, "--netns", &up->netns) && !args_flag(args, "--tap", tap) &&
            !args_many(args, "--address", &up->addresses) &&
            !args_once(args, "--until", &up->until_flag) &&
            !args_flag(args, "--trust", &settings->proxy.wants_ca) &&
            !args_many(args, "--publish", &up->published) && !args_word(args, &settings->name))
            args_reject(args);
    if (!args_finish(args, error))
        return false;
    if (*tap && (up->netns || up->addresses.count))
        return fail(error, "--tap makes a namespace of its own, and gives the guest its addresses. "
                           "Leave out --netns and --address");
    if (settings->follows && !settings->input.source.files.count)
        return fail(error, "--follow follows a policy's files. Name one with -p");
    return settings->name || fail(error, "the sandbox needs a name. See egress up --help");
}

static bool add_address(struct sandbox *sandbox, const char *text, struct error *error)
{
    struct fence_plan *plan = &sandbox->fence.plan;
    struct address address;
    if (!address_parse(&address, text, strlen(text)))
        return fail(error,
                    "--address takes one address with no prefix, such as 10.244.1.7, not \"%s\"",
                    text);
    enum scope scope = scope_of(&address);
    if (scope != SCOPE_PUBLIC && scope != SCOPE_PRIVATE)
        return fail(error, "a sandbox cannot have %s: %s. Choose another", text,
                    reason_meaning(scope_reason(scope)));
    if (policy_is_pinned(&sandbox->settings.input.policy, &address))
        return fail(error,
                    "%s lies where allowed names are pinned. Move that range with the "
                    "policy's `pinned` key",
                    text);
    for (size_t i = 0; i < plan->address_count; i++)
        if (address_equal(&plan->addresses[i], &address))
            return true;
    if (plan->address_count == FENCE_ADDRESSES_MAX)
        return fail(error, "--address may be given %d times at most", FENCE_ADDRESSES_MAX);
    plan->addresses[plan->address_count++] = address;
    return true;
}

static bool watch_process(const char *text, int *process, struct error *error)
{
    uint64_t pid;
    if (!text_number(text, strlen(text), INT32_MAX, &pid) || pid == 0)
        return fail(error, "--until takes a process id, not \"%s\"", text);
    *process = process_open((pid_t)pid);
    return (*process >= 0 && !fd_wait(*process, 0)) ||
           fail(error, "process %s is not running. Give --until one that is", text);
}

/* Everything that can be refused before anything exists. */
static bool plan(struct up *up, struct error *error)
{
    struct sandbox *sandbox = &up->sandbox;
    if (sandbox->settings.follows)
        up->loaded = follower_look(&sandbox->settings.input.source);
    if (!settings_load(&sandbox->settings, error) ||
        !ports_plan(&sandbox->fence.plan, &up->published, error))
        return false;
    for (size_t i = 0; i < up->addresses.count; i++)
        if (!add_address(sandbox, up->addresses.items[i], error))
            return false;
    return (!up->until_flag || watch_process(up->until_flag, &up->until, error)) &&
           (!up->netns || adopt_open(&sandbox->fence, up->netns, error));
}

static bool bring_up(struct up *up, struct error *error)
{
    struct sandbox *sandbox = &up->sandbox;
    struct settings *settings = &sandbox->settings;
    AUTO_JSON json_t *description = NULL;
    if (up->netns &&
        !state_note_namespace(&sandbox->state, up->netns, sandbox->fence.fds[FENCE_NETNS], error))
        return false;
    return execution_open_log(&settings->execution, error) &&
           start_sandbox(sandbox, up->until, false, &description, error) &&
           (!settings->follows || follower_start(sandbox, up->loaded, error)) &&
           description_print(description, error) && sandbox_step(sandbox, CONTROL_FINISH, error);
}

int up_main(struct args *args)
{
    struct up up = {.until = -1};
    struct error error;
    sandbox_init(&up.sandbox);
    bool claimed =
        read_flags(&up, args, &error) && plan(&up, &error) && start_claim_name(&up.sandbox, &error);
    bool done = claimed && bring_up(&up, &error);
    if (!done)
        error_print(&error);
    if (claimed && !done)
        start_undo(&up.sandbox);
    sandbox_free(&up.sandbox);
    fd_close(&up.until);
    strings_free(&up.addresses);
    strings_free(&up.published);
    state_sweep();
    return done ? 0 : EXIT_NOT_CONFINED;
}
