/* A credential's programs run outside the sandbox, so no part of them may be the workload's. */
#include "egress/run/run.h"

#include "base/os/file.h"
#include "egress/run/view/protect.h"
#include "egress/sandbox/credentials/program.h"

#include <unistd.h>

static bool vet_words(const struct view *view, const struct credential_source *source,
                      const struct strings *words, struct error *error)
{
    AUTO_FREE char *folder = path_absolute(".");
    AUTO_STRINGS struct strings argv = {0}, paths = {0};
    if (words->count == 0)
        return true;
    if (!program_resolve(source, words, folder, &argv, error))
        return false;
    program_list_paths(&argv, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (!view_check_trusted(view, paths.items[i], "credential's program or argument", error))
            return false;
    return true;
}

bool vet_programs(const struct view *view, struct policy_input *input, struct error *error)
{
    for (size_t i = 0; i < view->mount_count; i++)
        if (view->mounts[i]->kind == MOUNT_WRITABLE && !view->mounts[i]->derived)
            strings_add(&input->writable, view->mounts[i]->path);
    for (size_t i = 0; i < input->policy.rule_count; i++) {
        const struct rule *rule = input->policy.rules[i];
        if (!vet_words(view, &rule->credential, &rule->credential.command, error) ||
            !vet_words(view, &rule->credential, &rule->credential.revoke, error))
            return fail_context(error, "%s", rule->origin);
    }
    return true;
}
