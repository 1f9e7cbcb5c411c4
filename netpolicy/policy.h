/*
 * A policy in memory, and the decisions that follow from it. `deny` always wins. Then one rule
 * decides each name and port: an exact name, then the longest suffix, then * before **. For an
 * address it is the longest prefix. Inspected rules with one pattern may share a port, and are then
 * siblings: request.h chooses among them, and for a connection the first stands for all. The cost
 * of a decision does not grow with the number of rules.
 */
#pragma once

#include "netpolicy/lock/lock.h"
#include "netpolicy/pattern_map.h"
#include "netpolicy/reason.h"
#include "netpolicy/rule.h"

enum family {
    IPV4,
    IPV6,
    FAMILIES
};

/* An entry of `inbound`, or a `host_port`. */
struct port_rule {
    uint16_t port;
    struct cidr *from; /* the clients that `inbound` admits */
    size_t from_count;
    struct acceptance accept;
    char *origin;
};

/* An entry of `deny` that takes some of a host's requests. An empty list stands for all. */
struct request_denial {
    struct pattern pattern;
    uint16_t *ports;
    size_t port_count;
    struct strings methods, paths;
    char *origin;
};

/* The key `sandbox`. It is for `egress run` alone, and is no part of the policy's hash. */
struct sandbox_keys {
    struct strings read_only, writable, hidden, variables;
    bool tools;
};

struct policy {
    struct rule **rules; /* in the order written */
    size_t rule_count;
    struct pattern *denied;
    size_t denied_count;
    struct request_denial *denied_requests;
    size_t denied_request_count;
    struct port_rule *inbound, *host_ports;
    size_t inbound_count, host_port_count;
    struct probe_acceptance **accepted; /* the top-level `accept`, in the order written */
    size_t accepted_count;
    struct cidr pinned[FAMILIES]; /* where the link's and the names' addresses come from */

    bool inspects; /* some rule is read or write */
    bool has_siblings;
    bool logs_urls; /* for `egress learn --lock` */
    bool audits;    /* see auditing_open */
    struct sandbox_keys sandbox;

    /* In a proxy: the rules that answers gave, by NAME:PORT and by NAME. They decide last. */
    const struct map *approved;

    struct lock lock;
    struct strings lock_flags;      /* the files of --lock, which each read rule is given */
    struct strings lock_files;      /* every file that was read for the lock */
    struct strings idle_locks;      /* those that name only URLs which no rule takes */
    uint64_t lock_times, lock_size; /* of all its URLs */
    struct strings mirrors;         /* PRESET=URL, for the base URL of each */

    struct rule **waiting; /* presets' rules, which are added last */
    size_t waiting_count;
    struct strings notices;   /* what the user should be told */
    struct strings variables; /* NAME=VALUE, which presets want the workload to have */

    /* Indexes over the above. */
    struct pattern_map groups;         /* the rules that have each pattern */
    struct pattern_map denials;        /* the text of each */
    const struct rule **range_rules;   /* the first for each range */
    const struct rule **service_rules; /* those with `srv` */
    size_t range_rule_count, service_rule_count, denied_range_count;
    struct map accepted_by_probe;
};

struct decision {
    enum reason reason;
    const struct rule *rule; /* the rule that allows it, or that came nearest; or NULL */
    const struct request_denial *denial; /* for a request that one refuses */
};

/* An empty policy, which denies everything. */
void policy_init(struct policy *policy);
void policy_free(struct policy *policy);

/* Both take ownership, also on failure. A rule that ties with an earlier one is refused. */
MUST_CHECK bool policy_add_rule(struct policy *policy, struct rule *rule, struct error *error);
void policy_add_denial(struct policy *policy, struct pattern pattern);

/* The same. A second entry for one probe is refused. */
MUST_CHECK bool policy_add_acceptance(struct policy *policy, struct probe_acceptance *entry,
                                      struct error *error);

/* The entry of the top-level `accept` for this probe, expired or not; or NULL. */
const struct probe_acceptance *policy_acceptance_of(const struct policy *policy, const char *probe);

/* A port of 0 asks whether any port of the name is allowed, as the resolver does. */
struct decision policy_decide(const struct policy *policy, const struct target *target);

/*
 * The rule for this port, or NULL: of the pattern itself; of the most specific pattern that covers
 * it; and of the most specific that is wider than it. These take no account of `deny`.
 */
struct rule *policy_rule_of(const struct policy *policy, const struct pattern *pattern,
                            uint16_t port);
const struct rule *policy_rule_for(const struct policy *policy, const struct pattern *pattern,
                                   uint16_t port);
const struct rule *policy_rule_around(const struct policy *policy, const struct pattern *pattern,
                                      uint16_t port);

/* The rule and its siblings on one of its ports, in the order written. */
struct siblings {
    const struct rule *const *rules;
    size_t count;
};
struct siblings policy_siblings(const struct policy *policy, const struct rule *rule,
                                uint16_t port);

/* Whether `rule` may dial `address`. `own` says that the address belongs to the host itself. */
enum reason policy_vet(const struct policy *policy, const struct rule *rule,
                       const struct address *address, bool own);

/* Whether `inbound` admits this client to a port. `rule` is the port's entry, or NULL. */
enum reason policy_admit(const struct policy *policy, const struct port_rule *rule,
                         const struct address *client);

/* Whether one entry of `deny` holds all of the pattern, or of the range. */
bool policy_denies(const struct policy *policy, const struct pattern *pattern);
bool policy_denies_range(const struct policy *policy, const struct cidr *cidr);

const struct port_rule *port_rule_find(const struct port_rule *rules, size_t count, uint16_t port);

bool policy_is_pinned(const struct policy *policy, const struct address *address);

static inline enum family family_of(const struct address *address)
{
    return address->family == AF_INET ? IPV4 : IPV6;
}

/*
 * Adds the rules and lists of `more`, and leaves that fit only to be freed. Each rule of `policy`
 * keeps its index. One that a new rule widens is replaced, and keeps its credential.
 */
MUST_CHECK bool policy_amend(struct policy *policy, struct policy *more, struct error *error);

/* The policy under which `egress learn` watches a trusted workload. No file can spell it. */
#define LEARNING_ORIGIN "egress learn"

/*
 * Adds rules for whatever public host and port the policy does not name: inspected on ports 80 and
 * 443, and raw TCP elsewhere. Private ranges, metadata and the deny list stay closed.
 */
MUST_CHECK bool learning_open(struct policy *policy, struct error *error);

#define AUDITING_ORIGIN "--audit"

/* The same for --audit, with rules that read nothing unless `deny` needs them to. */
MUST_CHECK bool auditing_open(struct policy *policy, struct error *error);
