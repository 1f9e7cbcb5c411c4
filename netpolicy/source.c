#include "netpolicy/source.h"

#include "base/file.h"
#include "netpolicy/parse.h"

#include <errno.h>

enum {
    POLICY_MAX = 4 << 20
};

bool policy_source_flag(struct policy_source *source, struct args *args)
{
    return args_once(args, "-p", &source->file) || args_once(args, "--policy", &source->file) ||
           args_many(args, "--allow", &source->allow) || args_many(args, "--read", &source->read) ||
           args_many(args, "--preset", &source->presets);
}

static bool load_file(struct policy_source *source, struct policy *policy, struct error *error)
{
    if (file_read(source->file, &source->text, POLICY_MAX, error))
        return policy_parse(policy, source->file, source->text.data, source->text.length, error);
    if (error->code == EFBIG)
        return fail_remedy(error, "A policy may be %d MiB at most", POLICY_MAX >> 20);
    return fail_remedy(error, "Give -p a readable policy file");
}

static bool add_allowed(struct policy *policy, const char *text, struct error *error)
{
    struct rule *rule = xalloc(sizeof *rule);
    rule->origin = xformat("--allow %s", text);
    if (rule_parse_short(rule, text, error))
        return policy_add_rule(policy, rule, error);
    rule_free(rule);
    return fail_context(error, "--allow");
}

bool policy_source_load(struct policy_source *source, struct policy *policy, struct error *error)
{
    if (source->read.count || source->presets.count)
        return fail(error, "--read and --preset are not supported by this version. Use --allow");
    if (source->file && !load_file(source, policy, error))
        return false;
    for (size_t i = 0; i < source->allow.count; i++)
        if (!add_allowed(policy, source->allow.items[i], error))
            return false;
    return true;
}

void policy_source_repeat(const struct policy_source *source, const char *copy,
                          struct strings *argv)
{
    if (source->file)
        strings_add(argv, "-p", copy);
    for (size_t i = 0; i < source->allow.count; i++)
        strings_add(argv, "--allow", source->allow.items[i]);
}

void policy_source_free(struct policy_source *source)
{
    strings_free(&source->allow);
    strings_free(&source->read);
    strings_free(&source->presets);
    buffer_free(&source->text);
}
