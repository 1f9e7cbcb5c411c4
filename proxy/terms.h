/* A policy with its secrets: what a proxy enforces, and what a reload replaces. */
#pragma once

#include "base/digest.h"

#include "base/buffer.h"
#include "proxy/inspect/secrets.h"

enum {
    TERMS_MAX = 256 << 20
};

struct terms {
    struct policy policy;
    struct secrets secrets;
    struct digest digest; /* of the policy as it was given */
};

/* Terms that deny everything, for a sandbox with these pinned ranges. */
struct terms *terms_new(const struct cidr pinned[FAMILIES]);

/* Wipes and frees *terms unless it is NULL, and clears it. */
void terms_free(struct terms **terms);

/* How a command hands over what it has read, so that a proxy needs no file. */
void terms_pack(const struct policy *policy, const struct secrets *secrets, struct buffer *out);
MUST_CHECK bool terms_unpack(struct terms *terms, const struct buffer *packed, struct error *error);
