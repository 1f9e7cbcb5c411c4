/* What `run` and `up` share: a policy, a fence, a log, and the proxy process that joins them. */
#pragma once

#include "netpolicy/kernel/fence.h"
#include "netpolicy/source.h"
#include "proxy/audit/audit.h"
#include "proxy/inspect/secrets.h"

#include <sys/types.h>

struct enforcer {
    struct policy_source source;
    struct policy policy;
    struct secrets secrets;
    const char *secret_root;
    struct buffer authority; /* PEM, once the proxy has started; empty if no rule is inspected */
    struct fence fence;
    struct audit audit;
    const char *log; /* as given, or NULL */
    char *log_path;  /* the one in use */
    pid_t proxy;
    int control; /* a socket to the proxy process */
};

#define SECRET_FLAGS_HELP "  --secret-root DIR     look for each credential's file under DIR\n"

#define WHO_FLAGS_HELP                                    \
    "Log:\n"                                              \
    "  --tenant T, --job J   put these in every record\n" \
    "  --log FILE            append the audit log to FILE (~/.local/state/egress/audit.jsonl)\n"

void enforcer_init(struct enforcer *enforcer);
void enforcer_free(struct enforcer *enforcer);

/* Consumes the next argument if it is a POLICY or a WHO flag. */
bool enforcer_flag(struct enforcer *enforcer, struct args *args);

/* Loads the policy, and the secrets that it names. */
MUST_CHECK bool enforcer_load(struct enforcer *enforcer, struct error *error);

/* Sets what the workload is told by its environment, but for trust. */
void enforcer_set_variables(const struct enforcer *enforcer, struct strings *environment);

/* Makes the fence for the loaded policy, and opens the log. */
MUST_CHECK bool enforcer_prepare(struct enforcer *enforcer, struct error *error);

/*
 * Starts the proxy process. With `lock` NULL it serves until enforcer_stop, or until this process
 * dies. Otherwise it locks that file, waits for enforcer_detach, and serves until SIGTERM.
 */
MUST_CHECK bool enforcer_start(struct enforcer *enforcer, const char *lock, struct error *error);
void enforcer_detach(struct enforcer *enforcer);

/* Lets the proxy deliver what was already sent, and collects its summary of what it refused. */
void enforcer_stop(struct enforcer *enforcer, struct buffer *summary);
