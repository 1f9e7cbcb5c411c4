#include "egress/sandbox/settings.h"

#include "base/crypto/roots.h"
#include "base/os/file.h"
#include "base/os/process.h"
#include "base/os/program.h"
#include "base/text.h"
#include "egress/sandbox/credentials/minter.h"

#include <stdlib.h>
#include <unistd.h>

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    policy_init(&settings->input.policy);
    log_file_init(&settings->execution.log_file);
}

void settings_free(struct settings *settings)
{
    policy_input_free(&settings->input);
    log_file_close(&settings->execution.log_file);
    free(settings->execution.log_path);
    upstream_free(&settings->proxy.upstream);
    strings_free(&settings->approver);
}

bool settings_bind_flag(struct settings *settings, struct args *args)
{
    struct execution *execution = &settings->execution;
    return policy_input_flag(&settings->input, args) ||
           args_once(args, "--tenant", &execution->tenant) ||
           args_once(args, "--job", &execution->job) || args_once(args, "--log", &execution->log);
}

bool settings_flag(struct settings *settings, struct args *args)
{
    return settings_bind_flag(settings, args) || upstream_flag(&settings->proxy.upstream, args) ||
           args_once(args, "--log-limit", &settings->proxy.log_limit_flag);
}

bool settings_mode_flag(struct settings *settings, struct args *args)
{
    return args_once(args, "--ask", &settings->ask) ||
           args_flag(args, "--audit", &settings->input.auditing);
}

static bool find_approver(struct settings *settings, struct error *error)
{
    const char *name = settings->ask;
    char *path = strchr(name, '/') ? path_absolute(name) : NULL;
    if (!path && !program_find(name, "", &path, error))
        return fail(error, "--ask: %s is not on PATH. Give one program, with no arguments", name);
    strings_adopt(&settings->approver, path);
    if (settings->input.auditing)
        return fail(error, "--audit lets through all that --ask would ask about. Give one of them");
    settings->proxy.wants_ca = true; /* for an answer that allows only downloads */
    return access(path, X_OK) == 0 || fail_errno(error, "--ask: cannot run %s", path);
}

static bool load_proxy_options(struct proxy_options *options, struct error *error)
{
    const char *text = options->log_limit_flag;
    uint64_t mebibytes = 0;
    if (!upstream_load(&options->upstream, error))
        return false;
    if (text && (!text_number(text, strlen(text), UINT32_MAX, &mebibytes) || !mebibytes))
        return fail(error, "--log-limit takes a whole number of MiB, such as 100, not \"%s\"",
                    text);
    options->log_limit = mebibytes << 20;
    return true;
}

bool settings_load(struct settings *settings, struct error *error)
{
    AUTO_CLOSE int readable = -1;
    /* Later commands read the roots too, from other folders, and after a link may have changed. */
    const char *roots = getenv("SSL_CERT_FILE");
    AUTO_FREE char *full = roots && *roots ? path_absolute(roots) : NULL;
    if (full)
        setenv("SSL_CERT_FILE", full, 1);
    if (settings->ask && !find_approver(settings, error))
        return false;
    if (!policy_input_load(&settings->input, error) || !load_proxy_options(&settings->proxy, error))
        return false;
    return !settings_need_ca(settings) || roots_open(&readable, error);
}

bool settings_need_ca(const struct settings *settings)
{
    return settings->input.policy.inspects || settings->proxy.wants_ca;
}

bool settings_make_prepare(struct settings *settings, struct control_message *request,
                           struct error *error)
{
    struct policy *policy = &settings->input.policy;
    *request = control_message(CONTROL_PREPARE);
    buffer_add_text(&request->body, settings->amends ? "amends" : "");
    return control_attach_policy(request, policy, error) &&
           (!settings_need_ca(settings) || roots_open(&request->fds[SLOT_ROOTS], error)) &&
           (settings->amends || minters_start(settings, request, error));
}

void settings_forget_secrets(struct settings *settings, bool with_environment)
{
    policy_input_forget_secrets(&settings->input);
    upstream_free(&settings->proxy.upstream);
    if (with_environment)
        environment_forget((const char *const[]){NULL});
}

bool execution_open_log(struct execution *execution, struct error *error)
{
    return log_file_open(&execution->log_file, execution->log, true, &execution->log_path, error);
}
