/* What the operator decides for every sandbox of a runner, and what one container may choose. */
#pragma once

#include "base/cli/args.h"
#include "base/json.h"

#define KEY_POLICY "egress-canary/policy"
#define KEY_TENANT "egress-canary/tenant"
#define KEY_JOB "egress-canary/job"

#define SETTINGS_FLAGS_HELP                                                     \
    "  --egress-policies DIR   the folder of policies (/etc/egress/policies)\n" \
    "  --egress-up=FLAG        pass FLAG to `egress up`, as in --egress-up=--log=FILE\n"

struct settings {
    const char *policies; /* or NULL */
    struct strings flags; /* for `egress up` */
};

bool settings_flag(struct settings *settings, struct args *args);
const char *settings_policies(const struct settings *settings);

/* Adds the policy NAME.yaml of the operator's folder to the flags. An empty name adds nothing. */
MUST_CHECK bool settings_choose_policy(struct settings *settings, const char *name,
                                       struct error *error);

/* The path of the policy that a Kubernetes namespace requires, on the heap; or NULL. */
char *settings_namespace_policy(const struct settings *settings, const char *namespace);

/* Adds --tenant and --job, unless they are empty or the operator has set them. */
void settings_add_who(struct settings *settings, const char *tenant, const char *job);

/* The value that the operator gave to this flag of `egress up`, or NULL. */
const char *settings_value(const struct settings *settings, const char *flag);

/* Appends the path of each policy in the folder, and of one that the operator gave by a flag. */
void settings_list_policies(const struct settings *settings, struct strings *paths);

/*
 * Appends the file of each credential and lock in any of the policies. A credential's programs go
 * with the locks. One container's mount can hold the secret of another's policy, or of one that it
 * gets by `reload`.
 */
void settings_list_files(const struct settings *settings, struct strings *secrets,
                         struct strings *locks);
