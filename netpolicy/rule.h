/* One entry of a policy's allow list. */
#pragma once

#include "base/list.h"
#include "netpolicy/acceptance.h"
#include "netpolicy/choices.h"
#include "netpolicy/credential_source.h"
#include "netpolicy/pattern.h"

enum access {
    ACCESS_TUNNEL,
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_TCP,
};

/* What an inspected rule may understand beyond plain HTTP: see proxy/inspect/protocols/. */
enum protocol {
    PROTOCOL_GIT_FETCH,
    PROTOCOL_OCI_PULL,
    PROTOCOL_GO_MODULES,
    PROTOCOL_GIT_PUSH, /* these two narrow `write`, and the others are for `read` */
    PROTOCOL_GRAPHQL_QUERY,
    PROTOCOLS
};

/* As a policy spells them. */
extern const char *const protocol_names[PROTOCOLS];

/* The most bytes of path and query that a workload may choose in one request under `read`. */
enum {
    READ_PATH_MAX = 1024
};

/* An entry of `body`. */
struct body_rule {
    char *at; /* a JSON pointer, in which a segment may be a star */
    struct strings allow, deny;
    char *unless_false; /* it passes over an object in which this key is false; or NULL */
};

struct rule {
    struct pattern pattern;
    enum access access;
    uint16_t *ports;
    size_t port_count;
    struct cidr *resolves_to;
    size_t resolves_to_count;
    bool ech_allowed;
    struct strings services;       /* `srv` */
    struct strings methods, paths; /* each empty unless the rule names some */
    struct strings grammar;        /* likewise: see path_in_grammar */
    struct strings query, headers; /* see choices.h */
    bool locked;                   /* it may fetch only the policy's locked URLs */
    bool protocols[PROTOCOLS];
    struct strings refs; /* that git-push may change; empty for any */
    bool deletes_refs;
    struct body_rule *body;
    size_t body_count;
    struct credential_source credential;
    uint64_t max_sent;         /* 0: no limit */
    uint32_t max_sent_seconds; /* 0: for the whole execution */
    struct acceptance accept;

    /* Values that parse, but not as they were meant. Nothing is enforced under such a rule. */
    struct strings mistakes;

    /* These do not reach the proxy. */
    struct strings lock_files;
    uint64_t lock_times, lock_git_times; /* of all its locked URLs, and of git's fetches */
    char *preset;                        /* NAME or NAME=HOST, as it was written; or NULL */
    char *label;   /* if it has siblings: its methods, its host and its first path */
    char *readers; /* who can read its requests, if a preset knows */

    size_t index; /* in its policy */
    bool from_preset;
    bool audits;       /* see auditing_open */
    bool approved;     /* an answer gave it, and it is in no policy */
    bool learns;       /* see learning_open */
    char *origin;      /* FILE:LINE:COLUMN, or the flag, for messages */
    struct rule *next; /* for an importer: another rule with the same pattern */
};

void rule_add_port(struct rule *rule, uint16_t port);
bool rule_has_port(const struct rule *rule, uint16_t port);
bool rule_has_protocol(const struct rule *rule);
bool rule_has_protocols_of(const struct rule *rule, const struct rule *other);

/* Fills in defaults, and refuses settings that contradict each other or cannot work. */
MUST_CHECK bool rule_finish(struct rule *rule, struct error *error);

/* What a report calls it. */
static inline const char *rule_name(const struct rule *rule)
{
    return rule->label ? rule->label : rule->pattern.text;
}

static inline bool rule_is_inspected(const struct rule *rule)
{
    return rule->access == ACCESS_READ || rule->access == ACCESS_WRITE;
}

/* Whether its requests are built afresh, as under `read`. A push is one of git-push's operations.
 */
static inline bool rule_rebuilds(const struct rule *rule)
{
    return rule->access == ACCESS_READ || (rule->protocols[PROTOCOL_GIT_PUSH] && !rule->learns);
}

static inline bool rule_fetches_git(const struct rule *rule)
{
    return rule->protocols[PROTOCOL_GIT_FETCH] || rule->protocols[PROTOCOL_GIT_PUSH];
}

/* Whether a body has to be JSON that passes its checks. */
static inline bool rule_checks_json(const struct rule *rule)
{
    return rule->body_count || rule->protocols[PROTOCOL_GRAPHQL_QUERY];
}

/* Whether a workload can send under it nothing but a choice among known requests. */
static inline bool rule_is_closed(const struct rule *rule)
{
    return rule->locked && !choices_any_free(&rule->query) && !choices_any_free(&rule->headers);
}

/* Whether it allows a path in which the workload has put text of its own. */
bool rule_has_free_paths(const struct rule *rule);

/* Whether it is for a name such as localhost, which a client never takes out of its sandbox. */
bool rule_names_loopback(const struct rule *rule);

bool rule_allows_method(const struct rule *rule, const char *method);
bool rule_allows_ref(const struct rule *rule, const char *ref);

/* Whether a text may stand where the entry points. `deny` takes no account of case. */
bool body_rule_allows(const struct body_rule *entry, const char *text);

/* What the laxest server would take a key or a value for, on the heap. */
char *body_fold(const char *text);

/*
 * Whether a connection that `old` admitted may carry on under `rule`: it is handled in the same
 * way, and nothing that `old` let it send is now refused. Hosts, ports and addresses are not
 * compared.
 */
bool rule_covers(const struct rule *rule, const struct rule *old);

const char *access_name(enum access access);
void rule_free(struct rule *rule);
