/* The files and variables that make a workload's clients trust the sandbox's CA. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

/* Where a workload finds them. */
#define TRUST_FOLDER "/dev/.egress"

enum trust_file {
    TRUST_CA,
    TRUST_BUNDLE,
    TRUST_JAVA,
    TRUST_CHROMIUM,
    TRUST_FILES
};

/* The bundle and the Java store hold the host's roots too, which tunnels still need. */
struct trust {
    struct buffer files[TRUST_FILES];
    uint32_t count; /* of the certificates in them */
};

extern const char *const trust_file_names[TRUST_FILES];

/* The slow part of trust_build, for a caller that is still waiting for the CA. */
void trust_add_roots(struct trust *trust);

/* Completes a zeroed `trust`, or one that has its roots. `ca` is PEM, or empty. */
void trust_build(struct trust *trust, const char *ca);

/* Sets the variables that clients read, for files that are in `folder`. */
void trust_set_variables(struct strings *environment, const char *folder);

/* The same for a Java whose own store cannot be replaced: see java.h. */
void trust_set_java_options(struct strings *environment, const char *folder);

void trust_free(struct trust *trust);
