#include "egress/commands/reloading.h"

#include "egress/commands/commands.h"
#include "egress/run/run.h"

#include <errno.h>

bool reloading_begin(struct sandbox *sandbox, struct error *error)
{
    struct execution *execution = &sandbox->settings.execution;
    if (!change_begin(sandbox, error))
        return (error->code == ETIMEDOUT && !sandbox->settings.amends &&
                change_take_down(sandbox, error)) ||
               (error->code == ENOTCONN && fail_remedy(error, "Take it down and up"));
    execution->tenant = json_get_text(sandbox->before, "tenant");
    execution->job = json_get_text(sandbox->before, "job");
    execution->log_path = xstrdup(json_get_text(sandbox->before, "log"));
    return true;
}

static bool load(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->settings.amends)
        return change_load_amended(sandbox, vet_change, error);
    return change_load(sandbox, error) && vet_change(sandbox, error);
}

bool reloading_finish(struct sandbox *sandbox, json_t **description, struct error *error)
{
    struct error ignored;
    if (!load(sandbox, error) || !sandbox_step(sandbox, CONTROL_RELOAD, error))
        return fail_remedy(error, "The policy is unchanged");
    if (!change_prepare(sandbox, error))
        return sandbox_step(sandbox, CONTROL_ABANDON, &ignored) &&
               fail_remedy(error, "The policy is unchanged");
    if (!change_apply(sandbox, description, error))
        return change_give_up(sandbox, error);
    return sandbox_step(sandbox, CONTROL_FINISH, error);
}

static bool check_flags(const struct settings *settings, const struct args *args,
                        struct error *error)
{
    const struct policy_source *source = &settings->input.source;
    if (!args_finish(args, error))
        return false;
    if (!settings->name)
        return fail(error, "name the sandbox. See %s --help", args->command);
    return !settings->amends ||
           source->files.count + source->allow.count + source->read.count + source->presets.count ||
           fail(error, "say what to allow, as in --read HOST. See %s --help", args->command);
}

int reloading_main(struct args *args, bool amends)
{
    AUTO_JSON json_t *description = NULL;
    struct sandbox sandbox;
    struct error error;
    sandbox_init(&sandbox);
    sandbox.settings.amends = amends;
    while (args_more(args))
        if (!policy_input_flag(&sandbox.settings.input, args) &&
            !args_word(args, &sandbox.settings.name))
            args_reject(args);
    bool done = check_flags(&sandbox.settings, args, &error) && reloading_begin(&sandbox, &error) &&
                reloading_finish(&sandbox, &description, &error) &&
                description_print(description, &error);
    sandbox_free(&sandbox);
    return done ? 0 : error_exit(&error, EXIT_NOT_CONFINED);
}
