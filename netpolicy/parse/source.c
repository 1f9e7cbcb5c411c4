#include "netpolicy/parse/source.h"

#include "base/os/file.h"
#include "base/text.h"
#include "netpolicy/lock/load.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/presets/preset.h"

#include <errno.h>
#include <stdio.h>

bool policy_source_flag(struct policy_source *source, struct args *args)
{
    return args_many(args, "-p", &source->files) || args_many(args, "--policy", &source->files) ||
           args_many(args, "--allow", &source->allow) || args_many(args, "--read", &source->read) ||
           args_many(args, "--preset", &source->presets) ||
           args_many(args, "--lock", &source->locks);
}

bool policy_file_read(const char *path, struct buffer *text, struct error *error)
{
    if (file_read(path, text, POLICY_MAX, error))
        return true;
    if (error->code == EFBIG)
        return fail_remedy(error, "A policy may be %d MiB at most", POLICY_MAX >> 20);
    return fail_remedy(error, "Name a readable policy file");
}

static bool add_hosts(struct policy *policy, const struct strings *hosts, bool read,
                      struct error *error)
{
    const char *flag = read ? "--read" : "--allow";
    for (size_t i = 0; i < hosts->count; i++) {
        struct rule *rule = xalloc(sizeof *rule);
        rule->origin = xformat("%s %s", flag, hosts->items[i]);
        if (!rule_parse_short(rule, hosts->items[i], error)) {
            rule_free(rule);
            return fail_context(error, "%s", flag);
        }
        rule->access = read ? ACCESS_READ : rule->access;
        if (!policy_add_rule(policy, rule, error))
            return false;
    }
    return true;
}

static bool add_files(struct policy *policy, const struct strings *files, struct error *error)
{
    for (size_t i = 0; i < files->count; i++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_NODE struct node root = {0};
        if (!policy_file_read(files->items[i], &text, error) ||
            !document_parse(&root, files->items[i], text.data, text.length, NULL, error))
            return false;
        /* The rules before it were checked against other ranges. */
        const struct node *pinned = node_get(&root, "pinned");
        if (pinned && i > 0)
            return fail_at(error, pinned,
                           "only the first policy file may have pinned. Move it there");
        if (!policy_read(policy, &root, error))
            return false;
    }
    return true;
}

bool policy_source_load_stored(struct policy_source *source, struct policy *policy,
                               struct error *error)
{
    strings_add_all(&policy->lock_flags, (const char *const *)source->locks.items);
    if (!add_files(policy, &source->files, error) ||
        !add_hosts(policy, &source->allow, false, error) ||
        !add_hosts(policy, &source->read, true, error))
        return false;
    for (size_t i = 0; i < source->presets.count; i++) {
        AUTO_FREE char *origin = xformat("--preset %s", source->presets.items[i]);
        if (!preset_add(policy, source->presets.items[i], origin, NULL, error))
            return false;
    }
    return policy_settle(policy, error);
}

static void notify(const char *text)
{
    AUTO_FREE char *notice = text_printable(text);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, notice);
}

static void notify_loopback(const struct rule *rule)
{
    AUTO_FREE char *port = rule->port_count == 1 ? xformat("%u", rule->ports[0]) : xstrdup("PORT");
    AUTO_FREE char *text = xformat(
        "%s: the rule for %s allows nothing, because that name is the sandbox's own "
        "loopback. For a port of the host's, write host_port: %s under allow in a policy file",
        rule->origin, rule->pattern.text, port);
    notify(text);
}

bool policy_source_load(struct policy_source *source, struct policy *policy, struct error *error)
{
    if (!policy_source_load_stored(source, policy, error))
        return false;
    for (size_t i = 0; i < policy->notices.count; i++)
        notify(policy->notices.items[i]);
    for (size_t i = 0; i < policy->idle_locks.count; i++) {
        AUTO_FREE char *text = xformat("%s: " LOCK_IS_IDLE, policy->idle_locks.items[i]);
        notify(text);
    }
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        if (rule->mistakes.count)
            return fail(error, "%s", rule->mistakes.items[0]);
        if (rule_names_loopback(rule))
            notify_loopback(rule);
    }
    return true;
}

void policy_source_free(struct policy_source *source)
{
    strings_free(&source->files);
    strings_free(&source->allow);
    strings_free(&source->read);
    strings_free(&source->presets);
    strings_free(&source->locks);
}
