/* The POLICY flags that both commands take, and the policy that they add up to. */
#pragma once

#include "base/buffer.h"
#include "base/cli/args.h"
#include "netpolicy/policy.h"

enum {
    POLICY_MAX = 4 << 20
};

struct policy_source {
    struct strings files, allow, read, presets, locks;
};

#define RULE_FLAGS_HELP                                                               \
    "Policy (with none, everything is denied):\n"                                     \
    "  -p, --policy FILE     read the policy from FILE. Several add up\n"             \
    "  --allow HOST[:PORT]   allow a host, on ports 80 and 443 unless one is given\n" \
    "  --read HOST[:PORT]    allow only downloads from a host\n"                      \
    "  --preset NAME[=HOST]  allow the usual use of a known service, or of its mirror\n"

#define POLICY_FLAGS_HELP \
    RULE_FLAGS_HELP       \
    "  --lock FILE           allow only the downloads that a lock file or a list of URLs names\n"

/* Consumes the next argument if it is a POLICY flag. */
bool policy_source_flag(struct policy_source *source, struct args *args);

/* Reads a file of ours or of another tool, and refuses one that is too large for a policy. */
MUST_CHECK bool policy_file_read(const char *path, struct buffer *text, struct error *error);

/* Adds the file and the flags to an empty policy. */
MUST_CHECK bool policy_source_load(struct policy_source *source, struct policy *policy,
                                   struct error *error);

/* Loads a policy that is only to be compared with a report's, and so may hold a rule's mistakes. */
MUST_CHECK bool policy_source_load_stored(struct policy_source *source, struct policy *policy,
                                          struct error *error);

void policy_source_free(struct policy_source *source);
