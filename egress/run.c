#include "egress/run.h"

#include "base/file.h"
#include "base/process.h"
#include "base/signals.h"
#include "base/text.h"
#include "egress/bubblewrap/environment.h"
#include "egress/commands.h"
#include "egress/log_file.h"
#include "egress/order.h"
#include "egress/proxy_process.h"
#include "egress/state.h"
#include "egress/supplier.h"
#include "netpolicy/kernel/build.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char run_help[] =
    "Usage: egress run [POLICY] [OPTIONS] -- COMMAND [ARGUMENT...]\n\n"
    "Runs COMMAND where it can reach only what the policy allows, and then prints what was "
    "denied.\n"
    "It sees the system's folders, the current folder and the paths named here.\n"
    "The exit status is COMMAND's, or 125 if it could not be confined.\n\n" RUN_FLAGS_HELP "\n"
    "Examples:\n"
    "  egress run --allow example.com -- curl https://example.com/\n"
    "  egress run -p policy.yaml --ro ~/.cargo --env CI -- make test\n";

enum {
    SECRET_DISTINCT = 8
};

bool run_has_flag(struct args *args)
{
    bool separated;
    return args_more(args) && **args->next == '-' && !args_flag(args, "--", &separated);
}

bool run_flag(struct run *run, struct args *args)
{
    return enforcer_start_flag(&run->enforcer, args) || args_many(args, "--ro", &run->read_only) ||
           args_many(args, "--rw", &run->writable) || args_many(args, "--env", &run->variables) ||
           args_once(args, "--image", &run->image.reference) ||
           args_once(args, "--runtime", &run->image.runtime_name) ||
           args_many(args, "--publish", &run->published);
}

bool run_take_command(struct run *run, const struct args *args, struct error *error)
{
    run->sandbox.command = args->next;
    run->sandbox.view.in_image = run->image.reference != NULL;
    return args_finish(args, error) &&
           (run->image.reference || !run->image.runtime_name ||
            fail(error, "--runtime runs an image. Name one with --image")) &&
           (*args->next || fail(error, "there is no command to run. See %s --help", args->command));
}

/* `secret` is what `whom` gets, and `path` is its file. Either may be NULL. */
static bool withhold(struct run *run, const char *secret, const char *whom, const char *path,
                     struct error *error)
{
    const struct strings *environment = &run->sandbox.environment;
    for (size_t i = 0; secret && i < environment->count; i++) {
        const char *entry = environment->items[i], *value = strchr(entry, '=') + 1;
        /* A short secret turns up in other values by chance. */
        if (strlen(secret) < SECRET_DISTINCT ? text_equal(value, secret)
                                             : strstr(value, secret) != NULL)
            return fail(error, "the variable %.*s holds the secret for %s. Do not pass it in",
                        (int)(value - 1 - entry), entry, whom);
    }
    return !path || view_conceal(&run->sandbox.view, path, "secret", error);
}

static bool withhold_secret(struct run *run, const struct rule *rule, struct error *error)
{
    AUTO_FREE char *path =
        rule->credential.file ? secret_path(&rule->credential, run->enforcer.secret_root) : NULL;
    return withhold(run, run->enforcer.secrets.by_rule[rule->index], rule->pattern.text, path,
                    error);
}

static bool withhold_password(struct run *run, struct error *error)
{
    const struct upstream *upstream = &run->enforcer.upstream;
    return withhold(run, upstream->auth, "the upstream proxy", upstream->auth_file, error);
}

bool run_plan(struct run *run, struct error *error)
{
    struct enforcer *enforcer = &run->enforcer;
    struct bubblewrap *sandbox = &run->sandbox;
    if (!enforcer_load(enforcer, error) ||
        !ports_plan(&enforcer->fence.plan, &run->published, error) ||
        !view_plan(&sandbox->view, &run->read_only, &run->writable, error) ||
        !(run->image.reference
              ? image_sandbox_load(&run->image, &sandbox->view, &sandbox->environment, error)
              : bubblewrap_check(sandbox, error)))
        return false;
    if (!run->image.reference)
        environment_inherit(&sandbox->environment, &sandbox->view);
    if (!environment_add(&sandbox->environment, &run->variables, error))
        return false;
    enforcer_set_variables(enforcer, &sandbox->environment);
    for (size_t i = 0; i < enforcer->policy.rule_count; i++)
        if (!withhold_secret(run, enforcer->policy.rules[i], error))
            return false;
    if (!withhold_password(run, error))
        return false;
    /* Whoever can change the roots chooses which servers get the secrets. */
    const char *roots = enforcer->policy.inspects ? getenv("SSL_CERT_FILE") : NULL;
    return view_protect(&sandbox->view, enforcer->source.file, "policy", error) &&
           view_protect(&sandbox->view, roots, "file of roots", error) &&
           (!enforcer->log || view_check_links(&sandbox->view, enforcer->log, "log", error));
}

/*
 * Finishes the fence, and starts the proxy, which until now would only have held bubblewrap up.
 * `trust` gets its files if a rule is inspected.
 */
static bool enforce(struct enforcer *enforcer, struct trust *trust, struct error *error)
{
    AUTO_CLOSE int supply = -1;
    if (!fence_finish(&enforcer->fence, error) || !proxy_process_start(enforcer, NULL, error))
        return false;
    if (enforcer->policy.inspects)
        trust_add_roots(trust); /* while the proxy loads */
    if (!supplier_start(enforcer, &supply, error) ||
        !proxy_process_brief(enforcer, supply, BRIEF_LONG_DRAIN_MS, error) ||
        !proxy_process_prepare(enforcer, error) || !ports_publish(enforcer, error) ||
        !ports_open(enforcer, -1, error) || !order_give(enforcer->control, ORDER_APPLY, error))
        return false;
    if (enforcer->policy.inspects)
        trust_build(trust, &enforcer->authority);
    return true;
}

static bool open_gate(void *context, struct error *error)
{
    struct run *run = context;
    struct trust trust = {0};
    bool enforced = enforce(&run->enforcer, &trust, error);
    bool filled = view_fill_trust(&run->sandbox.view, enforced ? &trust : NULL, error);
    trust_free(&trust);
    return enforced && filled;
}

/* bubblewrap makes its mounts while the fence and the proxy are made. */
static bool launch_command(struct run *run, const char *resolv_conf, int *status,
                           struct error *error)
{
    struct enforcer *enforcer = &run->enforcer;
    return bubblewrap_add_files(&run->sandbox, resolv_conf, enforcer->policy.inspects, error) &&
           fence_await_namespaces(&enforcer->fence, error) &&
           bubblewrap_run(&run->sandbox, &enforcer->fence, (struct gate){open_gate, run}, status,
                          error);
}

static bool launch_image(struct run *run, const char *resolv_conf, int *status, struct error *error)
{
    struct enforcer *enforcer = &run->enforcer;
    struct bubblewrap *sandbox = &run->sandbox;
    struct trust trust = {0};
    struct image_launch in_image = {
        sandbox->command, &sandbox->view, &sandbox->environment,
        &enforcer->fence, resolv_conf,    enforcer->policy.inspects ? &trust : NULL};
    bool ran = fence_await_namespaces(&enforcer->fence, error) &&
               enforce(enforcer, &trust, error) &&
               image_sandbox_run(&run->image, &in_image, status, error);
    trust_free(&trust);
    return ran;
}

static bool furnish(struct run *run, struct error *error)
{
    struct view *view = &run->sandbox.view;
    AUTO_FREE char *states = state_folder();
    AUTO_FREE char *logs = log_file_folder();
    view_hide(view, states);
    view_hide(view, logs);
    return view_protect(view, run->enforcer.log_path, "log", error);
}

bool run_confined(struct run *run, int *status, struct error *error)
{
    struct enforcer *enforcer = &run->enforcer;
    uint8_t random[6];
    random_fill(random, sizeof random);
    text_copy(run->name, sizeof run->name, "run-");
    text_hex(run->name + sizeof "run-" - 1, random, sizeof random);
    enforcer->name = run->name;
    AUTO_FREE char *resolv_conf = fence_resolv_conf(&enforcer->policy);
    if (enforcer->policy.inspects)
        trust_set_variables(&run->sandbox.environment, TRUST_FOLDER);
    if (!enforcer_open_log(enforcer, error) || !furnish(run, error) ||
        !fence_begin(&enforcer->fence, &enforcer->policy, error))
        return false;
    if (!(run->image.reference ? launch_image : launch_command)(run, resolv_conf, status, error)) {
        if (enforcer->proxy)
            proxy_process_stop(enforcer, NULL);
        return false;
    }
    AUTO_BUFFER struct buffer summary = {0};
    if (!proxy_process_stop(enforcer, &summary))
        buffer_add_text(&summary, "egress: the proxy ended unexpectedly. From then on the workload "
                                  "had no network\n");
    signal(SIGPIPE, SIG_IGN);
    /* If standard error is gone, there is nobody left to tell. */
    bool told = fd_write_all(STDERR_FILENO, summary.data, summary.length);
    (void)told;
    return true;
}

void run_free(struct run *run)
{
    bubblewrap_free(&run->sandbox);
    image_sandbox_free(&run->image);
    enforcer_free(&run->enforcer);
    strings_free(&run->read_only);
    strings_free(&run->writable);
    strings_free(&run->variables);
    strings_free(&run->published);
}

int run_pass_status_on(int status)
{
    if (WIFSIGNALED(status))
        signal_die_of(WTERMSIG(status));
    return WEXITSTATUS(status);
}

int run_main(struct args *args)
{
    struct run run = {0};
    struct error error;
    int status = 0;
    enforcer_init(&run.enforcer);
    while (run_has_flag(args))
        if (!run_flag(&run, args))
            args_reject(args);
    bool ran = run_take_command(&run, args, &error) && run_plan(&run, &error) &&
               run_confined(&run, &status, &error);
    if (!ran)
        error_print(&error);
    run_free(&run);
    return ran ? run_pass_status_on(status) : EXIT_NOT_CONFINED;
}
