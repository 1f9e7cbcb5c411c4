/* What a command's flags say about a sandbox or a proxy, each part by how long it holds. */
#pragma once

#include "control/bodies.h"
#include "egress/sandbox/log_file.h"
#include "egress/sandbox/policy_input.h"

/* Whose work a sandbox does, and where that is logged. `bind` replaces it. */
struct execution {
    const char *tenant, *job, *log; /* as given, or NULL */
    char *log_path;                 /* the one in use */
    struct log_file log_file;
};

/* For a proxy's whole life. */
struct proxy_options {
    struct upstream upstream;
    const char *log_limit_flag;
    uint64_t log_limit; /* in bytes, or 0 for the usual */
    bool wants_ca;      /* even if no rule is inspected */
};

struct settings {
    const char *name;
    struct policy_input input;
    struct execution execution;
    struct proxy_options proxy;
    const char *ask;         /* the program that answers for new hosts, as given; or NULL */
    struct strings approver; /* the same, as its argv */
    bool follows;            /* the policy is reloaded when its files change */
    bool amends;             /* it is the one in force, with more: see policy_amend */
};

#define MODE_FLAGS_HELP                                                                            \
    "What no rule allows:\n"                                                                       \
    "  --ask PROG            hold it while PROG decides. Exit status 0 allows the host and port\n" \
    "  --audit               let it through to every public host, and log it as would-deny\n"

#define WHO_FLAGS_HELP                                                                            \
    "Log:\n"                                                                                      \
    "  --tenant T, --job J   put these in every record\n"                                         \
    "  --log FILE            append the audit log to FILE (~/.local/state/egress/audit.jsonl),\n" \
    "                        or with - to standard output\n"                                      \
    "  --log-limit MIB       refuse everything while the log grows by more than this a day "      \
    "(4096)\n"

void settings_init(struct settings *settings);
void settings_free(struct settings *settings);

/* Each consumes the next argument if it is a flag of `bind`; or one of any command that starts. */
bool settings_bind_flag(struct settings *settings, struct args *args);
bool settings_flag(struct settings *settings, struct args *args);

/* The same for --ask and --audit. */
bool settings_mode_flag(struct settings *settings, struct args *args);

/* Loads the policy, the secrets that it names, and the way out. */
MUST_CHECK bool settings_load(struct settings *settings, struct error *error);

bool settings_need_ca(const struct settings *settings);

/* The request that gives a proxy the policy, and the roots if it needs them. This mints secrets. */
MUST_CHECK bool settings_make_prepare(struct settings *settings, struct control_message *request,
                                      struct error *error);

/* For a process that has handed them over. The caller's environment may hold any tenant's too. */
void settings_forget_secrets(struct settings *settings, bool with_environment);

MUST_CHECK bool execution_open_log(struct execution *execution, struct error *error);
