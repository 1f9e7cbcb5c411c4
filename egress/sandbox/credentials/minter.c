#include "egress/sandbox/credentials/minter.h"

#include "base/os/message.h"
#include "base/os/process.h"
#include "base/os/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COMMANDS_MAX = 64
};

void minter_send(const struct minter *minter, struct secret_update update)
{
    AUTO_MESSAGE struct control_message message = control_message(CONTROL_SECRET);
    wire_secret_update(&(struct wire){.out = &message.body}, &update);
    control_send(minter->proxy, &message);
}

static bool await(const struct minter *minter, short events, int other, int milliseconds)
{
    AUTO_CLOSE int interrupts = interrupts_open();
    struct pollfd watched[] = {
        {minter->proxy, events, 0}, {interrupts, POLLIN, 0}, {other, POLLIN, 0}};
    TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), milliseconds));
    return !watched[0].revents && !watched[1].revents;
}

bool minter_rest(const struct minter *minter, int other, int milliseconds)
{
    return await(minter, POLLRDHUP, other, milliseconds);
}

void minter_await_end(const struct minter *minter)
{
    await(minter, 0, -1, -1);
}

/* In the fork. The command that made it may end long before it does, or be killed. */
static void become(struct minter *minter, struct settings *settings)
{
    const int keep[] = {minter->proxy, minter->parent, minter->starter};
    AUTO_FREE char *folder = get_current_dir_name();
    struct error error;
    prctl(PR_SET_PDEATHSIG, 0);
    prctl(PR_SET_DUMPABLE, 0);
    if (fork() != 0)
        return;
    settings_forget_secrets(settings, !minter->source);
    if (!process_detach("egress-minter", keep, COUNT(keep), false, &error)) {
        outcome_send(minter->starter, &error, NULL, 0);
        return;
    }
    interrupts_defer();
    minter->folder = folder ? folder : "/";
    (minter->source ? minter_serve_command : minter_serve_files)(minter);
}

static bool start(struct minter minter, struct settings *settings, int *outcome,
                  struct error *error)
{
    AUTO_CLOSE int theirs = -1;
    pid_t pid;
    if (!message_pair(outcome, &theirs, error) || !process_fork(&pid, error))
        return false;
    if (pid == 0) {
        minter.starter = theirs;
        become(&minter, settings);
        _exit(0);
    }
    process_wait(pid);
    return true;
}

/* A pipe cannot be read again. */
static bool has_file(const struct policy_input *input, const struct rule *rule)
{
    AUTO_FREE char *path = policy_input_secret_path(input, rule);
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* The first rule that each minter is for. */
struct needs {
    const struct rule *rules[COMMANDS_MAX + 1];
    size_t count, commands;
};

static bool is_served(const struct needs *needs, const struct rule *rule)
{
    for (size_t i = 0; i < needs->count; i++)
        if ((rule->credential.file && needs->rules[i]->credential.file) ||
            credentials_mint_alike(&rule->credential, &needs->rules[i]->credential))
            return true;
    return false;
}

static bool find_needs(const struct policy_input *input, struct needs *needs, struct error *error)
{
    for (size_t i = 0; i < input->policy.rule_count; i++) {
        const struct rule *rule = input->policy.rules[i];
        bool mints = rule->credential.command.count;
        if ((!mints && !has_file(input, rule)) || is_served(needs, rule))
            continue;
        if (mints && needs->commands++ == COMMANDS_MAX)
            return fail(error, "%s: a policy may have %d different commands. Let rules share one",
                        rule->origin, COMMANDS_MAX);
        needs->rules[needs->count++] = rule;
    }
    return true;
}

/* They mint side by side. */
static bool start_all(const struct needs *needs, struct minter minter, struct settings *settings,
                      struct error *error)
{
    int outcomes[COUNT(needs->rules)];
    size_t started = 0;
    bool good = true;
    for (; good && started < needs->count; started++) {
        const struct credential_source *source = &needs->rules[started]->credential;
        outcomes[started] = -1;
        minter.source = source->file ? NULL : source;
        good = start(minter, settings, &outcomes[started], error);
    }
    for (size_t i = 0; i < started; i++) {
        if (good && !outcome_receive(outcomes[i], "the credential's minter", NULL, 0, error))
            good = fail_context(error, "%s", needs->rules[i]->origin);
        fd_close(&outcomes[i]);
    }
    return good;
}

bool minters_start(struct settings *settings, struct control_message *prepare, struct error *error)
{
    AUTO_CLOSE int to_proxy = -1;
    AUTO_CLOSE int to_parent = -1;
    struct needs needs = {0};
    if (!find_needs(&settings->input, &needs, error))
        return false;
    if (needs.count == 0)
        return true;
    prepare->owns_fds = true;
    return message_pair(&prepare->fds[SLOT_SECRETS], &to_proxy, error) &&
           message_pair(&prepare->fds[SLOT_REVOKERS], &to_parent, error) &&
           start_all(&needs, (struct minter){settings, .proxy = to_proxy, .parent = to_parent},
                     settings, error);
}
