#include "egress/enforcer.h"

#include "base/file.h"
#include "base/message.h"
#include "base/process.h"
#include "egress/log_file.h"
#include "egress/state.h"
#include "proxy/proxy.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* After `down` the workload may still be running, and its connections then never finish. */
enum {
    DRAIN_RUN_MS = 10000,
    DRAIN_DOWN_MS = 200,
    STOP_MS = DRAIN_RUN_MS + 2000
};
enum {
    SUMMARY_MAX = 64 << 10
};

void enforcer_init(struct enforcer *enforcer)
{
    *enforcer = (struct enforcer){.audit.fd = -1, .control = -1};
    policy_init(&enforcer->policy);
    for (size_t i = 0; i < FENCE_PARTS; i++)
        enforcer->fence.fds[i] = -1;
}

void enforcer_free(struct enforcer *enforcer)
{
    process_kill(&enforcer->proxy);
    fd_close(&enforcer->control);
    fd_close(&enforcer->audit.fd);
    fence_close(&enforcer->fence);
    denials_free(&enforcer->audit.denials);
    secrets_free(&enforcer->secrets);
    buffer_free(&enforcer->authority);
    policy_free(&enforcer->policy);
    policy_source_free(&enforcer->source);
    free(enforcer->log_path);
}

bool enforcer_flag(struct enforcer *enforcer, struct args *args)
{
    return policy_source_flag(&enforcer->source, args) ||
           args_once(args, "--secret-root", &enforcer->secret_root) ||
           args_once(args, "--tenant", &enforcer->audit.tenant) ||
           args_once(args, "--job", &enforcer->audit.job) ||
           args_once(args, "--log", &enforcer->log);
}

bool enforcer_load(struct enforcer *enforcer, struct error *error)
{
    /* The proxy reads the roots later, and from another folder. */
    const char *roots = getenv("SSL_CERT_FILE");
    AUTO_FREE char *full = roots && *roots ? path_follow(roots) : NULL;
    if (full)
        setenv("SSL_CERT_FILE", full, 1);
    return policy_source_load(&enforcer->source, &enforcer->policy, error) &&
           secrets_load(&enforcer->secrets, &enforcer->policy, enforcer->secret_root, error);
}

void enforcer_set_variables(const struct enforcer *enforcer, struct strings *environment)
{
    const struct policy *policy = &enforcer->policy;
    AUTO_FREE char *proxy = fence_proxy_url(policy);
    strings_set_variable(environment, "EGRESS_PROXY", proxy);
    for (size_t i = 0; i < policy->variables.count; i++) {
        const char *entry = policy->variables.items[i];
        AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
        if (!strings_get_variable(environment, name))
            strings_add(environment, entry);
    }
    for (size_t i = 0; i < policy->rule_count; i++)
        if (policy->rules[i]->credential.env)
            strings_set_variable(environment, policy->rules[i]->credential.env,
                                 "egress-placeholder");
}

bool enforcer_prepare(struct enforcer *enforcer, struct error *error)
{
    return fence_create(&enforcer->fence, &enforcer->policy, error) &&
           log_file_open(enforcer->log, &enforcer->log_path, &enforcer->audit.fd, error);
}

/* Lets go of everything that the caller may be waiting on: its terminal, pipes and folder. */
static bool leave_caller(const struct enforcer *enforcer, bool detached, struct error *error)
{
    int keep[FENCE_PARTS + 2] = {enforcer->control, enforcer->audit.fd};
    memcpy(keep + 2, enforcer->fence.fds, sizeof enforcer->fence.fds);
    fds_close_except(keep, COUNT(keep));
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (setsid() < 0 || chdir("/") < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(null, STDOUT_FILENO) < 0 || (detached && dup2(null, STDERR_FILENO) < 0))
        return fail_errno(error, "cannot detach the proxy");
    prctl(PR_SET_NAME, "egress-proxy");
    return true;
}

static int await_detach(int control)
{
    char go;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    if (!message_receive(control, &go, sizeof go, NULL, 0))
        return -1;
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int serve(struct enforcer *enforcer, const char *lock)
{
    struct error error;
    struct proxy *proxy = NULL;
    struct audit *audit = &enforcer->audit;
    /* From here on, the control socket closing is what says that the parent has gone. */
    prctl(PR_SET_PDEATHSIG, 0);
    bool ready = leave_caller(enforcer, lock != NULL, &error) &&
                 (!lock || state_hold(lock, &error)) &&
                 proxy_create(&proxy, &enforcer->policy, &enforcer->secrets, &enforcer->fence,
                              audit, &error) &&
                 audit_start(audit, &enforcer->policy, &error);
    AUTO_CLOSE int certificate = -1;
    if (ready) {
        proxy_export_authority(proxy, &enforcer->authority);
        ready = file_in_memory(enforcer->authority.data, enforcer->authority.length, &certificate,
                               &error);
    }
    outcome_send(enforcer->control, ready ? NULL : &error, &certificate, 1);
    fd_close(&certificate);
    int stop = !ready ? -1 : lock ? await_detach(enforcer->control) : enforcer->control;
    if (stop < 0)
        return 1;
    proxy_serve(proxy, stop);
    proxy_drain(proxy, lock ? DRAIN_DOWN_MS : DRAIN_RUN_MS);
    proxy_free(proxy);
    audit_stop(audit);
    AUTO_BUFFER struct buffer summary = {0};
    denials_format(&audit->denials, &summary);
    message_send(enforcer->control, summary.data, size_min(summary.length, SUMMARY_MAX), NULL, 0);
    return 0;
}

bool enforcer_start(struct enforcer *enforcer, const char *lock, struct error *error)
{
    AUTO_CLOSE int theirs = -1;
    if (!message_pair(&enforcer->control, &theirs, error) || !process_fork(&enforcer->proxy, error))
        return false;
    if (enforcer->proxy == 0) {
        enforcer->control = theirs;
        exit(serve(enforcer, lock));
    }
    fd_close(&theirs);
    /* With the proxy as their only holder, its death closes the gateway, and clients fail at once.
     */
    for (enum fence_part part = FENCE_LISTENER; part < FENCE_PARTS; part++)
        fd_close(&enforcer->fence.fds[part]);
    AUTO_CLOSE int certificate = -1;
    return outcome_receive(enforcer->control, "the proxy", &certificate, 1, error) &&
           (fd_read_all(certificate, &enforcer->authority, SUMMARY_MAX) ||
            fail_errno(error, "cannot read the sandbox's certificate"));
}

void enforcer_detach(struct enforcer *enforcer)
{
    message_send(enforcer->control, "", 1, NULL, 0);
    enforcer->proxy = 0;
}

void enforcer_stop(struct enforcer *enforcer, struct buffer *summary)
{
    shutdown(enforcer->control, SHUT_WR);
    AUTO_CLOSE int process = process_open(enforcer->proxy);
    if (!fd_wait(process, STOP_MS))
        process_signal(process, SIGKILL);
    ssize_t size =
        recv(enforcer->control, buffer_reserve(summary, SUMMARY_MAX), SUMMARY_MAX, MSG_DONTWAIT);
    summary->length += size > 0 ? (size_t)size : 0;
    if (process_wait(enforcer->proxy) != 0)
        buffer_add_text(summary, "egress: the proxy ended unexpectedly. From then on the workload "
                                 "had no network\n");
    enforcer->proxy = 0;
}
