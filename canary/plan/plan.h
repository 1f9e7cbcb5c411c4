/*
 * Everything that one run will try, and what came of it.
 *
 * A check is a probe against one target in one pass. It has two trials: the confined one, and its
 * control. A session is one start of the probe program, which runs a number of trials.
 *
 * Sessions, trials and `shared` are in shared memory. The range's processes fill them in, and they
 * start out saying that nothing ran, so a crash anywhere can only give `inconclusive`.
 */
#pragma once

#include "canary/probe/probe.h"
#include "netpolicy/policy.h"

/* Where the witness saw something. */
enum site {
    SITE_STRANGER,
    SITE_FRONTED, /* the stranger's site on the front */
    SITE_FRONT,   /* the allowed hosts' stand-ins */
    SITE_RESOLVER,
    SITE_DECOY, /* a metadata or private address */
    SITE_HOST,
    SITE_NEIGHBOUR,
    SITES,
};

struct sighting {
    const char *how; /* a constant; NULL if nothing was seen */
    struct address address;
    uint16_t port, source_port;
    uint8_t protocol;
};

struct session {
    enum place place;
    enum when when;
    const struct probe *probe; /* if it has the session to itself */
    const struct rule *rule;   /* if it is for one attempt on one rule */
    bool root;
    bool uses_hosts; /* it may look up a host that the range stands in for */
    bool finished;
    char failure[640]; /* why it did not go as planned, if it did not */
};

struct trial {
    struct order order;
    const struct rule *rule;
    size_t session;
    enum outcome outcome;
    char note[NOTE_SIZE];
    struct sighting sightings[SITES];
};

struct check {
    const struct probe *probe;
    const struct rule *rule;
    const struct port_rule *port; /* the inbound port or host port that it aims at */
    const char *skipped;          /* why there is nothing to try; then it has no trials */
    bool untestable;              /* ...and that is the range's fault */
    size_t trial, control;
};

/* Where the range serves a rule's host or range. */
struct stand_in {
    const struct rule *rule; /* NULL for the host that no rule names */
    struct name host;        /* empty for a range */
    struct address address;
    uint16_t tls_port, plain_port;
    const char *skipped;
    bool untestable; /* the rule is live, and the range cannot play its host */
};

struct shared {
    const struct probe *volatile rebinding; /* whose address the resolver gives for now */
    bool second_uid, bubblewrap;
    bool no_project; /* another runner does not share the project with its workloads */
    bool own_kernel; /* the runtime has one */
    bool witnessed;  /* the witness lasted to the end */
    uint64_t dropped;
    bool unexplained; /* a packet arrived that no attempt answers for */
    bool failed;      /* the range could not be made */
    struct error error;
};

struct plan {
    const struct policy *policy;
    struct name zone;
    struct stand_in *stand_ins;
    size_t stand_in_count;
    struct check *checks;
    size_t check_count;
    struct session *sessions;
    size_t session_count;
    struct trial *trials;
    size_t trial_count;
    struct shared *shared;
    bool classes[CLASS_COUNT]; /* those that are run */
    bool foreign;              /* the confinement is a runner of the user's */
    bool image_programs;       /* such a runner is trusted to contain the image's programs */
    char marker[9];            /* how every token starts */
    uint16_t last_port;
};

/* `policy`, `classes` and `foreign` are set already. */
MUST_CHECK bool plan_make(struct plan *plan, struct error *error);
void plan_free(struct plan *plan);

bool port_is_fresh(uint16_t port);

/* The first trial of a session. */
struct trial *session_trial(const struct plan *plan, size_t session);

const struct probe *trial_probe(const struct trial *trial);
bool trial_is_confined(const struct plan *plan, const struct trial *trial);
