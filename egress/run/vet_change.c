#include "egress/run/run.h"

#include "egress/run/view/protect.h"

static bool vet_secrets(const struct view *view, const struct policy_input *input,
                        struct error *error)
{
    for (size_t i = 0; i < input->policy.rule_count; i++) {
        const struct rule *rule = input->policy.rules[i];
        AUTO_FREE char *path = policy_input_secret_path(input, rule);
        if (path && !view_check_secret(view, path, error))
            return false;
        if (rule->credential.secret && view_has_value(view, rule->credential.secret))
            return fail(error,
                        "the workload has the secret for %s in a variable. Use another secret",
                        rule->pattern.text);
    }
    return true;
}

static bool vet_against(const struct view *view, struct settings *settings, struct error *error)
{
    AUTO_FREE char *ca = xformat(TRUST_FOLDER "/%s", trust_file_names[TRUST_CA]);
    if (settings->input.policy.inspects && !map_get(&view->by_path, ca))
        return fail(error, "this run began with no inspected rule, so its workload does not trust "
                           "the proxy. Start it with --name, and it will");
    const struct strings *locks = &settings->input.policy.lock_files;
    for (size_t i = 0; i < locks->count; i++)
        if (!view_check_trusted(view, locks->items[i], "lock", error))
            return false;
    for (size_t i = 0; i < settings->input.source.files.count; i++)
        if (!view_check_trusted(view, settings->input.source.files.items[i], "policy", error))
            return false;
    return view_check_trusted(view, settings->execution.log, "log", error) &&
           vet_secrets(view, &settings->input, error) && vet_programs(view, settings, error);
}

bool vet_change(struct sandbox *sandbox, struct error *error)
{
    struct view view = {0};
    bool sound = view_load(&view, &sandbox->state, error) &&
                 (view.mount_count == 0 || vet_against(&view, &sandbox->settings, error));
    view_free(&view);
    return sound;
}
