#include "egress/enforcer.h"

#include "base/file.h"
#include "base/process.h"
#include "egress/log_file.h"
#include "netpolicy/export.h"
#include "netpolicy/learning.h"

#include <stdlib.h>
#include <string.h>

void enforcer_init(struct enforcer *enforcer)
{
    *enforcer = (struct enforcer){.audit.fd = -1, .control = -1};
    policy_init(&enforcer->policy);
    fence_init(&enforcer->fence);
}

void enforcer_free(struct enforcer *enforcer)
{
    process_kill(&enforcer->proxy);
    fd_close(&enforcer->control);
    fence_close(&enforcer->fence);
    audit_free(&enforcer->audit);
    secrets_free(&enforcer->secrets);
    upstream_free(&enforcer->upstream);
    buffer_free(&enforcer->authority);
    policy_free(&enforcer->policy);
    policy_source_free(&enforcer->source);
    free(enforcer->log_path);
}

bool enforcer_policy_flag(struct enforcer *enforcer, struct args *args)
{
    return policy_source_flag(&enforcer->source, args) ||
           args_once(args, "--secret-root", &enforcer->secret_root);
}

bool enforcer_flag(struct enforcer *enforcer, struct args *args)
{
    return enforcer_policy_flag(enforcer, args) || args_once(args, "--tenant", &enforcer->tenant) ||
           args_once(args, "--job", &enforcer->job) || args_once(args, "--log", &enforcer->log);
}

bool enforcer_load(struct enforcer *enforcer, struct error *error)
{
    /* The proxy reads the roots later, and from another folder. */
    const char *roots = getenv("SSL_CERT_FILE");
    AUTO_FREE char *full = roots && *roots ? path_follow(roots) : NULL;
    if (full)
        setenv("SSL_CERT_FILE", full, 1);
    return policy_source_load(&enforcer->source, &enforcer->policy, error) &&
           (!enforcer->learning || learning_open(&enforcer->policy, error)) &&
           secrets_load(&enforcer->secrets, &enforcer->policy, enforcer->secret_root, error) &&
           upstream_load(&enforcer->upstream, error);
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

bool enforcer_open_log(struct enforcer *enforcer, struct error *error)
{
    int log = -1;
    bool opened = log_file_open(enforcer->log, &enforcer->log_path, &log, error);
    audit_hand_over(&enforcer->audit, log, enforcer->tenant, enforcer->job);
    return opened;
}

bool enforcer_prepare(struct enforcer *enforcer, struct error *error)
{
    return fence_create(&enforcer->fence, &enforcer->policy, error) &&
           enforcer_open_log(enforcer, error);
}

bool enforcer_make_proxy(struct enforcer *enforcer, int listener, int sockets, struct proxy **proxy,
                         struct error *error)
{
    struct proxy_setup setup = {.fence = enforcer->fence.fds[FENCE_LISTENER] < 0 ? NULL
                                                                                 : &enforcer->fence,
                                .listener = listener,
                                .sockets = sockets,
                                .pinned = enforcer->policy.pinned,
                                .upstream = &enforcer->upstream,
                                .audit = &enforcer->audit};
    if (!proxy_create(proxy, &setup, error))
        return false;
    struct terms *terms = terms_new(enforcer->policy.pinned),
                 given = {enforcer->policy, enforcer->secrets, policy_digest(&enforcer->policy)};
    enforcer->policy = terms->policy;
    enforcer->secrets = terms->secrets;
    *terms = given;
    return proxy_prepare(*proxy, terms, error) &&
           (!enforcer->wants_authority || proxy_make_authority(*proxy, error));
}
