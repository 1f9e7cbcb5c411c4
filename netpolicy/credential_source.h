/* A rule's `credential`: where its secret comes from, and where a request carries it. */
#pragma once

#include "base/list.h"

/* What the workload has in place of a secret, unless the rule says otherwise. */
#define SECRET_PLACEHOLDER "egress-placeholder"

enum {
    SECRET_MAX = 16384
};

/* A text that is not given is NULL. */
struct credential_source {
    /* Exactly one of these three. */
    char *env, *file;
    struct strings command;

    struct strings revoke;
    uint32_t ttl_seconds; /* 0: what the command prints lasts for the execution */
    char *policy_file;    /* from whose folder a program's relative path starts */

    char *header; /* NULL if the rule has no credential */
    char *prefix;

    /* At most one of these takes the place of `prefix`, and the last three that of `header`. */
    char *basic;
    char *query;
    char *path;
    char *aws_region, *aws_service;

    struct strings issues;
    char *placeholder, *variable;

    /* Once it has been read from `env` or `file`. For AWS it is ID:KEY, or ID:KEY:TOKEN. */
    char *secret;
};

void credential_source_free(struct credential_source *source);

const char *credential_placeholder(const struct credential_source *source);

/* Whether the secret goes into `header`, as it is or as a login. */
bool credential_is_a_header(const struct credential_source *source);

/* Whether two would put one secret into a request in the same way. */
bool credentials_sign_alike(const struct credential_source *a, const struct credential_source *b);

/* Whether both have a command, and one run of it serves both. */
bool credentials_mint_alike(const struct credential_source *a, const struct credential_source *b);

/* Whether both take the same secret, and put it in the same place. */
bool credentials_are_one(const struct credential_source *a, const struct credential_source *b);
