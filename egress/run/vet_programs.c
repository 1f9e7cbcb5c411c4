/* These programs run outside the sandbox, so no part of them may be the workload's. */
#include "egress/run/run.h"

#include "base/os/file.h"
#include "egress/run/view/protect.h"
#include "egress/sandbox/credentials/program.h"

static bool vet_argv(const struct view *view, const struct strings *argv, const char *what,
                     struct error *error)
{
    AUTO_STRINGS struct strings paths = {0};
    program_list_paths(argv, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (!view_check_trusted(view, paths.items[i], what, error))
            return false;
    return true;
}

static bool vet_words(const struct view *view, const struct credential_source *source,
                      const struct strings *words, struct error *error)
{
    AUTO_FREE char *folder = path_absolute(".");
    AUTO_STRINGS struct strings argv = {0};
    return words->count == 0 || (program_resolve(source, words, folder, &argv, error) &&
                                 vet_argv(view, &argv, "credential's program or argument", error));
}

bool vet_programs(const struct view *view, struct settings *settings, struct error *error)
{
    struct policy_input *input = &settings->input;
    for (size_t i = 0; i < view->mount_count; i++)
        if (view->mounts[i]->kind == MOUNT_WRITABLE && !view->mounts[i]->derived)
            strings_add(&input->writable, view->mounts[i]->path);
    /* An amendment starts no minter. */
    for (size_t i = 0; i < input->policy.rule_count && !settings->amends; i++) {
        const struct rule *rule = input->policy.rules[i];
        if (!vet_words(view, &rule->credential, &rule->credential.command, error) ||
            !vet_words(view, &rule->credential, &rule->credential.revoke, error))
            return fail_context(error, "%s", rule->origin);
    }
    return !settings->ask || vet_argv(view, &settings->approver, "program of --ask", error);
}
