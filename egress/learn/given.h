/* The entries that `egress learn` was given, as the policy that it writes has to keep them. */
#pragma once

#include "base/json.h"
#include "netpolicy/parse/document.h"
#include "netpolicy/parse/source.h"

struct given {
    const char *out;    /* the policy that is to be written */
    const char *lock;   /* the lock that is to be written, or NULL */
    struct node *files; /* the given policy files that could be read a second time */
    size_t file_count;
};

/* Call this before the workload runs. Any fault is left for the policy's loader to report. */
void given_read(struct given *given, const struct policy_source *source);
void given_free(struct given *given);

/* A lock's path as the new policy has to write it, on the heap. */
char *given_path(const struct given *given, const char *path);

/* As policy_document gives it, without the rules that learning added. */
json_t *given_export(const struct given *given, const struct policy_source *source,
                     const struct policy *policy);
