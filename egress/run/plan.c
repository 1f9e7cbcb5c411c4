/* What a run shows its workload, and what it refuses before anything exists. */
#include "egress/run/run.h"

#include "base/os/file.h"
#include "base/os/program.h"
#include "base/text.h"
#include "control/bodies.h"
#include "egress/run/bubblewrap/bubblewrap.h"
#include "egress/run/view/protect.h"
#include "egress/run/view/rollback.h"
#include "egress/run/view/tools.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SECRET_DISTINCT = 8
};

/* `secret` is what `whom` gets, and `path` is its file. Either may be NULL. */
static bool withhold(struct run *run, const char *secret, const char *whom, const char *path,
                     struct error *error)
{
    const struct strings *environment = &run->environment;
    for (size_t i = 0; secret && i < environment->count; i++) {
        const char *entry = environment->items[i], *value = strchr(entry, '=') + 1;
        /* A short secret turns up in other values by chance. */
        if (strlen(secret) < SECRET_DISTINCT ? text_equal(value, secret)
                                             : strstr(value, secret) != NULL)
            return fail(error, "the variable %.*s holds the secret for %s. Do not pass it in",
                        (int)(value - 1 - entry), entry, whom);
    }
    return !path || view_conceal(&run->view, path, error);
}

static bool withhold_all(struct run *run, struct error *error)
{
    const struct policy_input *input = &run->sandbox.settings.input;
    const struct upstream *upstream = &run->sandbox.settings.proxy.upstream;
    for (size_t i = 0; i < input->policy.rule_count; i++) {
        const struct rule *rule = input->policy.rules[i];
        AUTO_FREE char *path = policy_input_secret_path(input, rule);
        if (!withhold(run, rule->credential.secret, rule->pattern.text, path, error))
            return false;
    }
    return withhold(run, upstream->auth, "the upstream proxy", upstream->auth_file, error);
}

static bool find_runner(struct run *run, struct error *error)
{
    if (run->image.reference)
        return image_sandbox_load(&run->image, &run->view, &run->environment, error);
    environment_inherit(&run->environment, &run->view);
    return bubblewrap_check(&run->view, &run->bwrap, error);
}

/* A host with no git runs none of git's settings. */
static bool find_git(struct run *run, struct error *error)
{
    return !program_find("git", "git", &run->git, error) ||
           view_check_program(&run->view, run->git, error);
}

/* The next run starts these outside the sandbox, and gives them the secrets. */
static bool protect_own_programs(struct view *view, struct error *error)
{
    AUTO_FREE char *own = path_follow("/proc/self/exe");
    AUTO_FREE char *beside = program_beside(PROXY_PROGRAM);
    AUTO_FREE char *proxy = path_follow(beside);
    if (!view_check_links(view, beside, "program", error))
        return false;
    if (view_is_writable(view, own) && !view_protect(view, own, "program", error))
        return false;
    return !view_is_writable(view, proxy) || view_protect(view, proxy, "program", error);
}

static bool protect_policy(struct view *view, const struct policy_input *input, struct error *error)
{
    const struct strings *locks = &input->policy.lock_files;
    for (size_t i = 0; i < locks->count; i++)
        if (!view_protect(view, locks->items[i], "lock", error))
            return false;
    for (size_t i = 0; i < input->source.files.count; i++)
        if (!view_protect(view, input->source.files.items[i], "policy", error))
            return false;
    return true;
}

/*
 * A policy is shared between machines, so a path that this one lacks is passed over. An earlier
 * workload may have closed a folder on the way to one, or made a link in its place.
 */
static bool add_existing(const struct strings *written, struct strings *paths, struct error *error)
{
    const char *home = getenv("HOME");
    AUTO_FREE char *folder = path_follow(".");
    for (size_t i = 0; i < written->count; i++) {
        AUTO_STRINGS struct strings links = {0};
        const char *given = written->items[i];
        bool in_home = text_starts(given, "~/");
        AUTO_FREE char *path =
            in_home ? xformat("%s%s", home ? home : "/nonexistent", given + 1) : xstrdup(given);
        if (access(path, F_OK) < 0 && errno == ENOENT)
            continue;
        free(view_trace(path, &links));
        for (size_t j = 0; j < links.count; j++)
            if (path_within(links.items[j], folder))
                return fail(error,
                            "the policy's path %s is reached through the link %s, which a "
                            "workload can change. Name it by its real path",
                            given, links.items[j]);
        strings_add(paths, path);
    }
    return true;
}

/* A flag has the last word. */
static bool take_sandbox_keys(struct run *run, const struct sandbox_keys *keys, struct error *error)
{
    AUTO_STRINGS struct strings given = run->variables;
    run->variables = (struct strings){0};
    strings_add_missing(&run->variables, &keys->variables);
    for (size_t i = 0; i < given.count; i++)
        strings_add(&run->variables, given.items[i]);
    run->tools |= keys->tools;
    return add_existing(&keys->read_only, &run->read_only, error) &&
           add_existing(&keys->writable, &run->writable, error) &&
           add_existing(&keys->hidden, &run->hidden, error);
}

static bool plan_files(struct run *run, struct error *error)
{
    struct view *view = &run->view;
    if (!view_plan(view, &run->read_only, &run->writable, error) || !find_runner(run, error) ||
        !find_git(run, error))
        return false;
    if (run->tools && (!tools_show(view, &run->environment, error) ||
                       !tools_fit_git(view, run->git, !run->rolls_back, &run->environment, error)))
        return false;
    tools_hide_tokens(view);
    for (size_t i = 0; i < run->hidden.count; i++)
        if (!view_blank(view, run->hidden.items[i], error))
            return false;
    if (!run->rolls_back || !view_is_writable(view, view->folder))
        return true;
    return cache_open(&run->scratch, error) && rollback_plan(view, run->scratch.scratch, error);
}

bool run_plan(struct run *run, struct error *error)
{
    struct settings *settings = &run->sandbox.settings;
    struct view *view = &run->view;
    if (!settings_load(settings, error) ||
        !take_sandbox_keys(run, &settings->input.policy.sandbox, error))
        return false;
    if (!ports_plan(&run->sandbox.fence.plan, &run->published, error) || !plan_files(run, error) ||
        !environment_add(&run->environment, &run->variables, error))
        return false;
    AUTO_FREE char *cache = cache_folder();
    if (!protect_own_programs(view, error) || !view_hide(view, cache, "cache of images", error))
        return false;
    policy_set_variables(&settings->input.policy, &run->environment);
    /* Whoever can change the roots chooses which servers get the secrets. */
    const char *roots = settings_need_ca(settings) ? getenv("SSL_CERT_FILE") : NULL;
    return withhold_all(run, error) && vet_programs(view, settings, error) &&
           protect_policy(view, &settings->input, error) &&
           view_protect(view, roots, "file of roots", error) &&
           (!settings->execution.log ||
            view_check_links(view, settings->execution.log, "log", error));
}
