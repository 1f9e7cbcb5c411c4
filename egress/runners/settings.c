#include "egress/runners/settings.h"

#include "base/os/file.h"
#include "base/text.h"
#include "egress/sandbox/credentials/program.h"
#include "netpolicy/lock/load.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/parse/source.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool settings_flag(struct settings *settings, struct args *args)
{
    return args_once(args, "--egress-policies", &settings->policies) ||
           args_many(args, "--egress-up", &settings->flags);
}

const char *settings_policies(const struct settings *settings)
{
    return settings->policies ? settings->policies : "/etc/egress/policies";
}

bool settings_choose_policy(struct settings *settings, const char *name, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    const char *folder = settings_policies(settings);
    AUTO_FREE char *path = xformat("%s/%s.yaml", folder, name);
    if (!*name)
        return true;
    if (folder[0] != '/')
        return fail(error, "the folder of policies, %s, is a relative path. Give its whole path",
                    folder);
    if (name[strspn(name, allowed)])
        return fail(error,
                    "\"%s\" cannot name a policy. Give the name of a file in %s, without .yaml, in "
                    "letters, "
                    "digits, dashes and underscores",
                    name, folder);
    if (access(path, F_OK) < 0)
        return fail(error, "there is no policy \"%s\". Write %s, or choose another", name, path);
    strings_add(&settings->flags, "--policy", path);
    return true;
}

char *settings_namespace_policy(const struct settings *settings, const char *namespace)
{
    char *path = xformat("%s/namespace.%s.yaml", settings_policies(settings), namespace);
    if (access(path, F_OK) == 0 || errno != ENOENT)
        return path;
    free(path);
    return NULL;
}

/* NULL unless the flag stands at this place. */
static const char *value_at(const struct strings *flags, size_t place, const char *flag)
{
    const char *given = flags->items[place];
    if (!given || !text_starts(given, flag))
        return NULL;
    const char *rest = given + strlen(flag);
    if (*rest == '\0')
        return flags->items[place + 1];
    return *rest == '=' ? rest + 1 : NULL;
}

const char *settings_value(const struct settings *settings, const char *flag)
{
    const char *value = NULL;
    for (size_t i = 0; !value && i < settings->flags.count; i++)
        value = value_at(&settings->flags, i, flag);
    return value;
}

void settings_list_policies(const struct settings *settings, struct strings *paths)
{
    AUTO_FREE char *pattern = xformat("%s/*.yaml", settings_policies(settings));
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0)
        strings_add_all(paths, (const char *const *)found.gl_pathv);
    globfree(&found);
    /* Each adds nothing if it is NULL. */
    for (size_t i = 0; i < settings->flags.count; i++) {
        strings_add(paths, value_at(&settings->flags, i, "--policy"));
        strings_add(paths, value_at(&settings->flags, i, "-p"));
    }
}

void settings_add_who(struct settings *settings, const char *tenant, const char *job)
{
    if (*tenant && !settings_value(settings, "--tenant"))
        strings_adopt(&settings->flags, xformat("--tenant=%s", tenant));
    if (*job && !settings_value(settings, "--job"))
        strings_adopt(&settings->flags, xformat("--job=%s", job));
}

static void list_programs(const struct credential_source *source, const struct strings *words,
                          struct strings *paths)
{
    AUTO_FREE char *folder = path_absolute(".");
    AUTO_STRINGS struct strings argv = {0};
    struct error ignored;
    if (words->count && program_resolve(source, words, folder, &argv, &ignored))
        program_list_paths(&argv, paths);
}

static void list_files_of_rule(const struct rule *rule, const char *root, struct strings *secrets,
                               struct strings *locks)
{
    const char *file = rule->credential.file;
    if (file)
        strings_adopt(secrets, root ? xformat("%s/%s", root, file) : xstrdup(file));
    strings_add_missing(locks, &rule->lock_files);
    list_programs(&rule->credential, &rule->credential.command, locks);
    list_programs(&rule->credential, &rule->credential.revoke, locks);
}

/* A faulty policy starts nothing, but the rules before its fault still name files. */
static void list_files_of(const char *path, const char *root, struct strings *secrets,
                          struct strings *locks)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    struct policy policy;
    if (!policy_file_read(path, &text, &ignored))
        return;
    policy_init(&policy);
    bool sound = policy_parse(&policy, path, text.data, text.length, &ignored);
    (void)sound;
    for (size_t i = 0; i < policy.rule_count; i++)
        list_files_of_rule(policy.rules[i], root, secrets, locks);
    for (size_t i = 0; i < policy.waiting_count; i++)
        list_files_of_rule(policy.waiting[i], root, secrets, locks);
    policy_free(&policy);
}

/* A requirements.txt may include others. With no rules, reading it takes none of its URLs. */
static void list_included(const char *lock, struct strings *locks)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct error ignored;
    struct policy policy;
    if (!file_read(lock, &bytes, LOCK_FILE_MAX, &ignored))
        return;
    policy_init(&policy);
    bool sound = lock_parse(&policy, lock, bytes.data, bytes.length, &ignored);
    (void)sound;
    strings_add_missing(locks, &policy.lock_files);
    policy_free(&policy);
}

void settings_list_files(const struct settings *settings, struct strings *secrets,
                         struct strings *locks)
{
    AUTO_STRINGS struct strings policies = {0};
    const struct strings *flags = &settings->flags;
    settings_list_policies(settings, &policies);
    for (size_t i = 0; i < policies.count; i++)
        list_files_of(policies.items[i], settings_value(settings, "--secret-root"), secrets, locks);
    for (size_t i = 0; i < flags->count; i++) {
        strings_add(locks, value_at(flags, i, "--lock"));
        strings_add(locks, value_at(flags, i, "--ask"));
    }
    for (size_t i = 0, named = locks->count; i < named; i++)
        list_included(locks->items[i], locks);
}
