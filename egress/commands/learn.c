#include "base/os/file.h"
#include "base/text.h"
#include "egress/commands/commands.h"
#include "egress/learn/given.h"
#include "egress/learn/requirements.h"
#include "egress/run/init/init.h"
#include "egress/run/run.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

const char learn_help[] =
    "Usage: egress learn [--out FILE] [--lock FILE] [POLICY] [OPTIONS] -- COMMAND [ARGUMENT...]\n"
    "       egress learn --from LOG [--out FILE] [POLICY] [--tenant T] [--job J]\n\n"
    "Runs COMMAND, which you must trust, with EVERY PUBLIC HOST reachable, and writes the "
    "tightest\n"
    "policy that would have let it pass. Private ranges and metadata stay closed. POLICY's own "
    "rules\n"
    "are enforced and kept. The exit status is as for `egress run`.\n\n"
    "  --out FILE            write the policy to this new file (policy.yaml)\n"
    "  --lock FILE           write the URLs that were fetched to this new file, as a lock\n"
    "  --from LOG            run nothing, and print rules for what a log shows was denied,\n"
    "                        would have been under --audit, or was approved\n\n" RULE_FLAGS_HELP
        RUN_FLAGS_HELP "\n"
    "Examples:\n"
    "  egress learn --out build.yaml -- make\n"
    "  egress learn --out build.yaml --lock urls.txt -- mvn package\n"
    "  egress learn --from audit.jsonl -p build.yaml\n";

struct learning {
    struct run run;
    const char *out, *from, *lock;
    struct given given;
    struct requirements requirements;
};

static bool check_new(const char *path, const char *flag, struct error *error)
{
    struct stat status;
    if (!path)
        return true;
    AUTO_FREE char *folder = path_parent(path);
    if (lstat(path, &status) == 0)
        return fail(error, "%s exists already. Remove it, or choose a new file with %s", path,
                    flag);
    return access(folder, W_OK) == 0 || fail_errno(error, "cannot write %s", path);
}

static bool read_flags(struct learning *learning, struct args *args, struct error *error)
{
    struct stat status;
    while (run_has_flag(args))
        if (!args_once(args, "--out", &learning->out) &&
            !args_once(args, "--lock", &learning->lock) &&
            !args_once(args, "--from", &learning->from) && !run_flag(&learning->run, args))
            args_reject(args);
    if (learning->from ? !args_finish(args, error) : !run_take_command(&learning->run, args, error))
        return false;
    if (learning->from && *args->next)
        return fail(error, "--from runs no command. Give one or the other");
    if (learning->from && learning->lock)
        return fail(error, "a lock is learned from a run that you trust, and not from denials. "
                           "Give a command in place of --from");
    const char *log = learning->run.sandbox.settings.execution.log;
    if (log &&
        (text_equal(log, LOG_TO_OUTPUT) || (stat(log, &status) == 0 && !S_ISREG(status.st_mode))))
        return fail(error,
                    "the policy is learned from the log, so --log must name an ordinary file");
    if (!learning->out && !learning->from)
        learning->out = "policy.yaml";
    learning->given = (struct given){.out = learning->out, .lock = learning->lock};
    AUTO_FREE char *lock = learning->lock ? given_path(&learning->given, learning->lock) : NULL;
    if (lock && text_equal(lock, basename(learning->out)))
        return fail(error, "the policy and the lock need a file each. Change --out or --lock");
    return check_new(learning->out, "--out", error) && check_new(learning->lock, "--lock", error);
}

static bool save(const char *path, const struct buffer *text, struct error *error)
{
    return path ? file_replace(path, text->data, text->length, error)
                : fd_write_all(STDOUT_FILENO, text->data, text->length) ||
                      fail_errno(error, "cannot write to standard output");
}

static bool propose(struct learning *learning, struct error *error)
{
    struct settings *settings = &learning->run.sandbox.settings;
    AUTO_BUFFER struct buffer text = {0};
    learning->requirements =
        (struct requirements){.owner = {NULL, settings->execution.tenant, settings->execution.job},
                              .known = &settings->input.policy,
                              .from_denials = true};
    if (!policy_source_load(&settings->input.source, &settings->input.policy, error) ||
        !requirements_read(&learning->requirements, learning->from, error))
        return false;
    if (!learning->requirements.records)
        return fail(
            error,
            "%s has no record to learn from. Name an audit log, and check --tenant and --job",
            learning->from);
    buffer_add_text(&text, "# Additions, from denials. The workload chose these hosts: add only "
                           "those that you recognise.\n");
    draft_write(&learning->requirements, NULL, &text);
    return save(learning->out, &text, error);
}

static bool read_own_records(struct requirements *requirements, const char *log,
                             struct error *error)
{
    if (!requirements_read(requirements, log, error) && error->code != ENOENT)
        return false;
    return (requirements->records && !requirements->incomplete) ||
           fail(error, "this run's records are gone from %s. Run it again, with a --log of its own",
                log);
}

static bool save_lock(const struct learning *learning, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!learning->lock)
        return true;
    buffer_add_text(&text, "# The URLs that one run fetched. Read them before you rely on them.\n");
    draft_write_lock(&learning->requirements, &text);
    return save(learning->lock, &text, error);
}

static bool watch(struct learning *learning, int *status, struct error *error)
{
    struct run *run = &learning->run;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *lock = learning->lock ? given_path(&learning->given, learning->lock) : NULL;
    learning->requirements.lock = lock;
    learning->requirements.known = &run->sandbox.settings.input.policy;
    run->sandbox.settings.input.learning = true;
    run->sandbox.settings.input.policy.logs_urls = lock;
    given_read(&learning->given, &run->sandbox.settings.input.source);
    if (!run_plan(run, error))
        return false;
    fputs("egress: LEARNING, NOT CONFINING: this command can reach EVERY PUBLIC HOST. Run only "
          "what you trust.\n",
          stderr);
    learning->requirements.owner.sandbox = run->sandbox.settings.name;
    if (!run_confined(run, status, error) ||
        !read_own_records(&learning->requirements, run->sandbox.settings.execution.log_path, error))
        return false;
    if (!learning->requirements.count &&
        (*status == W_EXITCODE(EXIT_NOT_FOUND, 0) || *status == W_EXITCODE(EXIT_NOT_RUNNABLE, 0))) {
        fputs("egress: the command did not start, so no policy was written\n", stderr);
        return true;
    }
    AUTO_JSON json_t *given = given_export(&learning->given, &run->sandbox.settings.input.source,
                                           &run->sandbox.settings.input.policy);
    buffer_add_text(&text, "# Learned from one run. Read it before you rely on it.\n");
    if (*status != 0)
        buffer_add_text(&text, "# The command failed, so it may need more than this.\n");
    draft_write(&learning->requirements, given, &text);
    if (!save_lock(learning, error) || !save(learning->out, &text, error)) {
        fputs(buffer_text(&text), stderr);
        return false;
    }
    AUTO_FREE char *out = text_printable(learning->out);
    AUTO_FREE char *also = text_printable(lock ? learning->lock : "");
    fprintf(stderr, "egress: wrote %s%s%s%s. Next: egress check %s\n", out, lock ? " and " : "",
            also, *status ? ", though the command failed" : "", out);
    return true;
}

int learn_main(struct args *args)
{
    struct learning learning = {0};
    struct error error;
    int status = 0;
    run_init(&learning.run);
    bool done = read_flags(&learning, args, &error) &&
                (learning.from ? propose(&learning, &error) : watch(&learning, &status, &error));
    if (!done)
        error_print(&error);
    given_free(&learning.given);
    requirements_free(&learning.requirements);
    run_free(&learning.run);
    return done ? run_pass_status_on(status) : learning.from ? EXIT_USAGE : EXIT_NOT_CONFINED;
}
