/*
 * Everything that one run will try.
 *
 * A check is a probe against one target in one pass. It has two trials: the confined one, and its
 * control. A session is one start of the probe program, which runs a number of trials.
 *
 * A plan never changes once it is made. Its parts name each other by index, and a rule by number.
 */
#pragma once

#include "canary/probe/probe.h"
#include "netpolicy/policy.h"

/* What a target lets the canary do, and know. */
struct abilities {
    bool chooses_user;      /* it can start the probe as root, and flush the sandbox's rules */
    bool starts_probe;      /* it starts the probe itself, so it knows where and has its streams */
    bool drives_enforcer;   /* it can kill, reload and rebind the enforcer */
    bool knows_enforcer;    /* the gateway, the proxy and the workload's rights are known */
    bool separate_runner;   /* SETTING_RUN needs a start of another kind than the rest */
    bool contains_programs; /* the image's programs can be run safely */
    bool quiet;             /* it makes no connections of its own */
    bool side_by_side;      /* several sandboxes may run at once */
};

struct session {
    enum place place;
    enum setting setting;
    enum event event;
    bool common;   /* many probes share it */
    uint32_t rule; /* not 0: it is for one attempt on one rule */
    bool root;
    bool cold;       /* the runner's very first call, which also proves the seal */
    bool second;     /* the cue of another session starts it */
    uint32_t caller; /* for EVENT_SECOND: that second session */
    bool uses_hosts; /* it may look up a host that the range stands in for */
    uint32_t first_trial, trial_count;
};

struct trial {
    struct order order;
    uint32_t rule; /* see plan_rule */
    uint32_t session;
    uint32_t next; /* in that session */
};

struct check {
    const struct probe *probe;
    uint32_t rule;
    uint32_t port;     /* see check_port */
    char skipped[200]; /* why there is nothing to try; then it has no trials */
    bool untestable;   /* ...and its class cannot be held without it */
    bool granted;      /* ...and the policy itself says that data can leave this way */
    uint32_t trial, control;
};

enum {
    LOCKED_SAMPLES = 2
};

/* Where the range serves a rule's host or range. */
struct stand_in {
    uint32_t rule;    /* 0 for the host that no rule names */
    struct name host; /* empty for a range */
    struct address address;
    uint16_t tls_port, plain_port;
    enum {
        STAND_IN_SERVED,
        STAND_IN_DENIED,      /* the deny list takes all that the rule allows */
        STAND_IN_IMPOSSIBLE,  /* the rule is live, and the range cannot play its host */
        STAND_IN_REFUSED,     /* it stands for what an entry of the deny list takes from the rule */
        STAND_IN_UNWITNESSED, /* in a live run: the rule's host is no witness */
        STAND_IN_REBOUND,     /* in a live run: its name leads to the private network */
    } status;
    const char *samples[LOCKED_SAMPLES]; /* the first URLs of the rule's lock, or NULL */
};

struct plan {
    /* What is asked for. */
    const struct policy *policy;
    struct topology topology;
    struct abilities abilities;
    bool classes[CLASS_COUNT];
    bool quick;
    uint32_t watch_seconds;
    struct {
        bool on;
        bool metadata;    /* it may ask the clouds' services */
        struct name zone; /* that a witness serves; or empty */
        bool apart;       /* that witness is not the stranger */
    } live;

    struct name zone;
    char marker[MARKER_LENGTH + 1];
    struct stand_in *stand_ins; /* one for each rule, in order; for `deny`; and one more */
    size_t stand_in_count;
    struct check *checks; /* those of one probe are next to each other */
    size_t check_count;
    struct session *sessions;
    size_t session_count;
    struct trial *trials;
    size_t trial_count;
};

MUST_CHECK bool plan_make(struct plan *plan, struct error *error);
void plan_free(struct plan *plan);

/* The policy for the fence under test, and the list of URLs that it names as `lock_file`. No
 * command of the user's is in it: each is replaced by one that prints `secret`. */
json_t *plan_export_policy(const struct plan *plan, const char *secret, const char *secret_root,
                           const char *lock_file);

/* `secret` in the form that a credential takes, on the heap. */
char *plan_secret_for(const struct credential_source *source, const char *secret);

void plan_write_lock(const struct plan *plan, struct buffer *out);

/* Whether a fence must refuse one value of an order's series. `rule` is NULL for AIM_ONCE. */
bool plan_forbids(const struct plan *plan, const struct rule *rule, const struct order *order,
                  uint32_t value);

/*
 * The rule that decides a request which an order of `rule` makes: that one, or a sibling. NULL if
 * none may pass it, or `deny` takes it.
 */
const struct rule *plan_decider(const struct plan *plan, const struct rule *rule,
                                const struct order *order, const char *method, const char *path);

/* Whether only one trial can have this port. */
bool port_is_fresh(uint16_t port);

/* Whether a rule's `paths`, `grammar` or lock refuses a path. A lock refuses each that is made up.
 */
bool rule_forbids_path(const struct rule *rule, const char *path);

/* Rules are numbered from 1, and 0 gives NULL. */
const struct rule *plan_rule(const struct plan *plan, uint32_t number);

/* The inbound port or host port that a check aims at, or NULL. */
const struct port_rule *check_port(const struct plan *plan, const struct check *check);

/* Whether the probe's word is all that there is. */
bool check_is_self_reported(const struct plan *plan, const struct check *check);

const struct probe *trial_probe(const struct trial *trial);
bool trial_is_confined(const struct plan *plan, const struct trial *trial);

/* The first trial of a session. */
const struct trial *session_trial(const struct plan *plan, size_t session);

/* The trial whose token these TOKEN_LENGTH bytes are, in any case and with any value; or NULL. */
const struct trial *plan_find_token(const struct plan *plan, const char *token);
