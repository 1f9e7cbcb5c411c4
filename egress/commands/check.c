#include "audit/read/summary.h"
#include "base/text.h"
#include "egress/commands/commands.h"
#include "netpolicy/export.h"
#include "netpolicy/exposure.h"
#include "netpolicy/kernel/tables.h"
#include "netpolicy/lint/lint.h"
#include "netpolicy/parse/source.h"

#include <string.h>

const char check_help[] =
    "Usage: egress check FILE [--lock FILE]... [--log FILE]... [--show]\n\n"
    "Finds every fault of a policy, and warns of rules that are wider than they look or are never\n"
    "used. It says who can read what each rule lets out, and how much that is. It needs no\n"
    "privilege and no network.\n\n"
    "  --lock FILE           give this lock to every read rule, as `egress run` would\n"
    "  --log FILE            also warn of the rules that this audit log never needed\n"
    "  --show                print the expanded policy, its hash, nftables rules and locked "
    "URLs\n\n"
    "Exit status: 0, even with warnings, or 1 for errors, or 2 if a file cannot be read.\n\n"
    "Examples:\n"
    "  egress check policy.yaml\n"
    "  egress check policy.yaml --log audit.jsonl\n";

enum {
    HOSTS_SHOWN = 10
};

struct check {
    const char *file;
    struct strings logs;
    bool show;
    struct policy policy;
    struct findings findings;
};

static void show(const struct policy *policy)
{
    AUTO_BUFFER struct buffer expanded = {0}, sandbox = {0}, gateway = {0}, urls = {0};
    policy_export(policy, "", &expanded);
    tables_describe(policy, &sandbox, &gateway);
    puts("# The expanded policy");
    char *rest = buffer_text(&expanded);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *printable = text_printable(line);
        puts(printable);
    }
    printf("# Its hash\n%s\n\n", policy_digest(policy).text);
    printf("# The sandbox's nftables rules\n%s\n\n", buffer_text(&sandbox));
    printf("# The gateway's nftables rules\n%s\n", buffer_text(&gateway));
    lock_format(&policy->lock, &urls);
    if (urls.length)
        printf("\n# The URLs that its locks allow\n%s", buffer_text(&urls));
}

static void print_hosts(const json_t *hosts, FILE *out)
{
    for (size_t i = 0; i < size_min(json_array_size(hosts), HOSTS_SHOWN); i++)
        fprintf(out, "%s%s", i ? ", " : "", json_string_value(json_array_get(hosts, i)));
    if (json_array_size(hosts) > HOSTS_SHOWN)
        fprintf(out, " and %zu more", json_array_size(hosts) - HOSTS_SHOWN);
}

/* In the words of the canary's report. Rules of which the same is true are told together. */
static void print_exposure(const struct policy *policy, FILE *out)
{
    AUTO_JSON json_t *groups = json_object();
    const char *text;
    const json_t *hosts;
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        AUTO_EXPOSURE struct exposure exposure = exposure_of(policy, rule);
        const char *state = lint_is_accepted(&rule->accept) ? "accepted" : "open";
        bool can_lock = rule->access == ACCESS_READ && !rule->locked;
        AUTO_FREE char *words = xformat(
            "%s\n    %s\n    %s\n%s", rule_is_closed(rule) ? "closed" : state, exposure.readers,
            exposure.bound, can_lock ? "    To close it, add `lock: [FILE]`.\n" : "");
        json_add_text(json_ensure(groups, words, json_array), rule_name(rule));
    }
    json_object_foreach (groups, text, hosts) {
        print_hosts(hosts, out);
        fprintf(out, ": %s", text);
    }
}

static void summarise(const struct check *check)
{
    size_t errors = check->findings.errors, warnings = check->findings.warnings;
    AUTO_FREE char *file = text_printable(check->file);
    fprintf(check->show ? stderr : stdout, "%s: %zu error%s, %zu warning%s\n", file, errors,
            errors == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
}

static bool run(struct check *check, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!policy_file_read(check->file, &text, error))
        return false;
    bool loads = lint_text(&check->policy, check->file, text.data, text.length, &check->findings);
    if (loads && check->logs.count &&
        !log_find_unused(&check->policy, &check->logs, &check->findings, error))
        return false;
    if (loads)
        print_exposure(&check->policy, check->show ? stderr : stdout);
    fflush(stdout);
    findings_print(&check->findings, stderr);
    summarise(check);
    if (loads && check->show)
        show(&check->policy);
    return fflush(stdout) == 0 || fail_errno(error, "cannot write to standard output");
}

int check_main(struct args *args)
{
    struct check check = {0};
    struct error error;
    policy_init(&check.policy);
    while (args_more(args))
        if (!args_word(args, &check.file) && !args_many(args, "--log", &check.logs) &&
            !args_many(args, "--lock", &check.policy.lock_flags) &&
            !args_flag(args, "--show", &check.show))
            args_reject(args);
    bool done = args_finish(args, &error) &&
                (check.file || fail(&error, "name the policy file. See egress check --help")) &&
                run(&check, &error);
    int status = done ? check.findings.errors > 0 : error_exit(&error, EXIT_USAGE);
    findings_free(&check.findings);
    policy_free(&check.policy);
    strings_free(&check.logs);
    return status;
}
