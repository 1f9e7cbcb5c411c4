#include "base/file.h"
#include "base/json.h"
#include "egress/commands.h"
#include "egress/enforcer.h"
#include "egress/state.h"
#include "egress/trust.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

const char up_help[] =
    "Usage: egress up NAME [POLICY] [--tenant T] [--job J] [--log FILE]\n\n"
    "Makes a network namespace that reaches only what the policy allows, and prints JSON that\n"
    "says how to join it. The runner must confine everything else: see "
    "docs/runners.md.\n\n" POLICY_FLAGS_HELP SECRET_FLAGS_HELP "\n" WHO_FLAGS_HELP "\n"
    "Example:\n"
    "  egress up build-42 --allow example.com\n";

enum {
    HIGH_FD = 512,
    HIGH_FD_SPREAD = 480
};

/*
 * The namespaces are published as /proc/PID/fd/N. If the proxy dies and its pid is reused, a rare
 * N makes that path fail, where /proc/PID/ns/net would name the host's network.
 */
static bool move_high(int *fd, struct error *error)
{
    uint16_t random;
    random_fill(&random, sizeof random);
    int moved = fcntl(*fd, F_DUPFD_CLOEXEC, HIGH_FD + random % HIGH_FD_SPREAD);
    if (moved < 0)
        return fail(error, "the limit on open files is too low. Raise it: ulimit -n 1024");
    fd_close(fd);
    *fd = moved;
    return true;
}

static bool write_trust(const struct enforcer *enforcer, const char *folder, struct error *error)
{
    struct trust trust;
    bool written = true;
    if (enforcer->authority.length == 0)
        return true;
    trust_build(&trust, &enforcer->authority);
    for (size_t i = 0; written && i < TRUST_FILES; i++) {
        AUTO_FREE char *path = xformat("%s/%s", folder, trust_file_names[i]);
        written = file_write(path, trust.files[i].data, trust.files[i].length, 0644, error);
    }
    trust_free(&trust);
    return written;
}

static void describe_environment(const struct enforcer *enforcer, const char *folder,
                                 json_t *object)
{
    AUTO_STRINGS struct strings environment = {0};
    json_t *variables = json_object();
    enforcer_set_variables(enforcer, &environment);
    if (enforcer->authority.length)
        trust_set_variables(&environment, folder);
    for (size_t i = 0; i < environment.count; i++) {
        char *value = environment.items[i];
        AUTO_FREE char *name = xstrndup(value, strcspn(value, "="));
        json_put_text(variables, name, value + strlen(name) + 1);
    }
    json_put_text(object, "ca", strings_get_variable(&environment, "EGRESS_CA"));
    json_object_set_new(object, "env", variables);
}

static json_t *describe(const struct enforcer *enforcer, const char *resolv_conf)
{
    const struct policy *policy = &enforcer->policy;
    const int *fds = enforcer->fence.fds;
    AUTO_FREE char *netns = xformat("/proc/%d/fd/%d", enforcer->proxy, fds[FENCE_NETNS]);
    AUTO_FREE char *userns = xformat("/proc/%d/fd/%d", enforcer->proxy, fds[FENCE_USERNS]);
    AUTO_FREE char *proxy = fence_proxy_url(policy);
    struct address dns = fence_address(policy, IPV4, FENCE_GATEWAY);
    struct address ipv4 = fence_address(policy, IPV4, FENCE_SANDBOX);
    struct address ipv6 = fence_address(policy, IPV6, FENCE_SANDBOX);
    json_t *object = json_pack("{ss ss ss si ss sn ss sn s[ss]}", "name", enforcer->audit.sandbox,
                               "netns", netns, "userns", userns, "pid", enforcer->proxy, "dns",
                               address_format(&dns).text, "ca", "proxy", proxy, "tap", "addresses",
                               address_format(&ipv4).text, address_format(&ipv6).text);
    json_put_text(object, "resolv_conf", resolv_conf);
    json_put_text(object, "log", enforcer->log_path);
    return object;
}

static bool bring_up(struct enforcer *enforcer, const struct state *state, struct error *error)
{
    if (state_proxy(state) != 0)
        return fail(error,
                    "the sandbox %s is already up. Choose another name, or run: egress down %s",
                    enforcer->audit.sandbox, enforcer->audit.sandbox);
    AUTO_FREE char *resolv_conf = xformat("%s/resolv.conf", state->folder);
    AUTO_FREE char *contents = fence_resolv_conf(&enforcer->policy);
    if (!file_write_text(resolv_conf, contents, error) || !enforcer_prepare(enforcer, error) ||
        !move_high(&enforcer->fence.fds[FENCE_NETNS], error) ||
        !move_high(&enforcer->fence.fds[FENCE_USERNS], error) ||
        !enforcer_start(enforcer, state->alive, error) ||
        !write_trust(enforcer, state->folder, error))
        return false;
    AUTO_JSON json_t *description = describe(enforcer, resolv_conf);
    AUTO_BUFFER struct buffer text = {0};
    describe_environment(enforcer, state->folder, description);
    json_write(description, JSON_COMPACT, &text);
    signal(SIGPIPE, SIG_IGN);
    if (!fd_write_all(STDOUT_FILENO, text.data, text.length))
        return fail_errno(error, "cannot write to standard output");
    enforcer_detach(enforcer);
    return true;
}

int up_main(struct args *args)
{
    struct enforcer enforcer;
    struct state state = {.lock = -1};
    struct error error;
    enforcer_init(&enforcer);
    while (args_more(args))
        if (!enforcer_flag(&enforcer, args) && !args_word(args, &enforcer.audit.sandbox))
            args_reject(args);
    const char *name = enforcer.audit.sandbox;
    bool up = args_finish(args, &error) &&
              (name || fail(&error, "the sandbox needs a name. See egress up --help")) &&
              enforcer_load(&enforcer, &error) && state_open(&state, name, &error) &&
              bring_up(&enforcer, &state, &error);
    if (!up)
        error_print(&error);
    enforcer_free(&enforcer);
    state_close(&state);
    return up ? 0 : EXIT_NOT_CONFINED;
}
