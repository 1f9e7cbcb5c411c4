/* What the commands share: a policy, a fence, a log, and the proxy process that joins them. */
#pragma once

#include "netpolicy/source.h"
#include "proxy/proxy.h"

#include <sys/types.h>

struct enforcer {
    struct policy_source source;
    struct policy policy;
    struct secrets secrets;
    struct upstream upstream;
    const char *secret_root;
    struct buffer authority; /* PEM, once the proxy has started; empty if it has no authority */
    bool learning;           /* every public host is allowed: see netpolicy/learning.h */
    bool wants_authority;    /* even if no rule is inspected */
    struct fence fence;
    struct audit audit;
    const char *tenant, *job, *log; /* as given, or NULL */
    char *log_path;                 /* the one in use */
    pid_t proxy;
    int control; /* a socket that takes orders: see order.h */
};

#define SECRET_FLAGS_HELP "  --secret-root DIR     look for each credential's file under DIR\n"

#define WHO_FLAGS_HELP                                    \
    "Log:\n"                                              \
    "  --tenant T, --job J   put these in every record\n" \
    "  --log FILE            append the audit log to FILE (~/.local/state/egress/audit.jsonl)\n"

void enforcer_init(struct enforcer *enforcer);
void enforcer_free(struct enforcer *enforcer);

/* Each consumes the next argument if it is a POLICY flag; or a POLICY or a WHO flag. */
bool enforcer_policy_flag(struct enforcer *enforcer, struct args *args);
bool enforcer_flag(struct enforcer *enforcer, struct args *args);

/* Loads the policy, the secrets that it names, and the way out. */
MUST_CHECK bool enforcer_load(struct enforcer *enforcer, struct error *error);

/* Sets what the workload is told by its environment, but for trust. */
void enforcer_set_variables(const struct enforcer *enforcer, struct strings *environment);

MUST_CHECK bool enforcer_open_log(struct enforcer *enforcer, struct error *error);

/* Makes the fence for the loaded policy, and opens the log. */
MUST_CHECK bool enforcer_prepare(struct enforcer *enforcer, struct error *error);

/* Makes a proxy in this process, and moves the policy and the secrets into it, ready to apply. */
MUST_CHECK bool enforcer_make_proxy(struct enforcer *enforcer, int listener, int sockets,
                                    struct proxy **proxy, struct error *error);
