/* A command's POLICY flags, and the policy that they give, with its secrets. */
#pragma once

#include "netpolicy/parse/source.h"

struct policy_input {
    struct policy_source source;
    const char *secret_root;
    bool learning; /* every public host is allowed: see learning_open */
    bool auditing; /* likewise: see auditing_open */
    struct policy policy;
    struct strings writable; /* the folders that the workload can write, where that is known */
};

#define SECRET_FLAGS_HELP "  --secret-root DIR     look for each credential's file under DIR\n"

/* Consumes the next argument if it is a POLICY flag. */
bool policy_input_flag(struct policy_input *input, struct args *args);

/* Fails, without quoting it, if a secret is missing or could not be sent. It runs no command. */
MUST_CHECK bool policy_input_load(struct policy_input *input, struct error *error);

/* Reads one rule's secret, as that does. */
MUST_CHECK bool policy_input_read_secret(const struct policy_input *input, struct rule *rule,
                                         struct error *error);

/* The file of a rule's secret, on the heap; or NULL if it has none. */
char *policy_input_secret_path(const struct policy_input *input, const struct rule *rule);

/* For a process that has handed them over, or is a fork with no use for them. */
void policy_input_forget_secrets(struct policy_input *input);

void policy_input_free(struct policy_input *input);

/* Sets what the workload is told by its environment, but for trust. */
void policy_set_variables(const struct policy *policy, struct strings *environment);
