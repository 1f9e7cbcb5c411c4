/* The body of each kind of message that has one, and the slots of its descriptors. */
#pragma once

#include "control/control.h"
#include "netpolicy/kernel/fence.h"
#include "netpolicy/upstream.h"

#include <limits.h>
#include <time.h>

#define PROXY_PROGRAM "egress-proxy"

enum {
    PROXY_CONTROL_FD = 3,
    PROXY_EXIT_UNDELIVERED = 3,
    PROXY_SUMMARY_MAX = 64 << 10,
    PROXY_LONG_DRAIN_MS = 60000, /* for a workload that has ended */
    PROXY_SHORT_DRAIN_MS = 200 /* for one that may go on, and whose connections then never finish */
};

/* CONTROL_BIND. A command gives a log's file and folder. The keeper gives the proxy SLOT_LOG. */
struct binding {
    const char *tenant, *job;
    const char *log_name; /* in that folder; or NULL for the log of `up` */
};
void wire_binding(struct wire *wire, struct binding *binding);

enum {
    SLOT_LOG,      /* a socket for CONTROL_GET_LOG; or the log itself if it has no name to follow */
    SLOT_LOG_FILE, /* opened for appending, so that sandboxes can share it */
    SLOT_LOG_FOLDER, /* O_PATH */
};

/* CONTROL_START: what holds for a proxy's whole life, and its first execution. */
struct proxy_start {
    const char *sandbox;
    struct binding binding;
    bool leave_root; /* its parent will still be able to kill it */
    int drain_ms;    /* how long it goes on delivering, once it is told to stop */
    uint64_t log_limit;
    struct cidr pinned[FAMILIES];
    struct fence_plan *plan;
    struct upstream *upstream;
};
void wire_proxy_start(struct wire *wire, struct proxy_start *start);
void wire_upstream(struct wire *wire, struct upstream *upstream);

enum {
    SLOT_MONITOR = SLOT_LOG + 1, /* a socket for the proxy's other requests */
    SLOT_COUNTERS,               /* a file with room for a struct counters; or empty */
    SLOT_FENCE /* its parts from FENCE_LISTENER on. A proxy that stands alone has only that one */
};

/* The body of CONTROL_HAS_LISTENER and CONTROL_ADD_LISTENER, whose first slot has the listener. */
struct port_key {
    enum __attribute__((packed)) port_kind {
        PORT_NONE,
        PORT_INBOUND,   /* on the host, for the policy's `inbound` */
        PORT_PUBLISHED, /* on the host, for --publish */
        PORT_HOST_PORT, /* in the sandbox, for the policy's `host_port` */
    } kind;
    uint16_t port; /* that it leads to */
};
void wire_port_key(struct wire *wire, struct port_key *key);

/*
 * CONTROL_PREPARE and CONTROL_EXPLAIN. If the first has a body, its policy amends the one in force,
 * whose secrets, minters and approvals go on.
 */
enum {
    SLOT_POLICY,  /* a file, of what wire_policy writes */
    SLOT_ROOTS,   /* the bundle that servers are verified against */
    SLOT_SECRETS, /* a socket for CONTROL_SECRET: see egress/sandbox/credentials/minter.h */
    SLOT_REVOKERS /* for the proxy's parent: a socket that ends once all is revoked */
};

/* CONTROL_SECRET: a rule's new secret, or else why it has none. */
struct secret_update {
    uint32_t rule; /* its index */
    const char *secret, *failure;
    int64_t expires; /* by clock_boot_ms; or 0 for never */
};
void wire_secret_update(struct wire *wire, struct secret_update *update);

/* With its secrets. A reader starts from an empty policy. */
void wire_policy(struct wire *wire, struct policy *policy);

/* Fills SLOT_POLICY, and has the message own its descriptors. */
MUST_CHECK bool control_attach_policy(struct control_message *message, struct policy *policy,
                                      struct error *error);
MUST_CHECK bool control_read_policy(const struct control_message *message, struct policy *policy,
                                    struct error *error);

/* CONTROL_EXPLAIN asks about a fresh sandbox's first request. Its answer has the last two too. */
struct explanation {
    struct target target;
    const char *method, *path;
    bool secure, websocket;
    enum reason reason;
    const char *detail;
};
void wire_explanation(struct wire *wire, struct explanation *explanation);

/* CONTROL_QUESTION: whether the workload may reach a host that no rule names. */
struct question {
    uint64_t id;
    struct target target;
    int64_t deadline; /* by clock_ms */
    const char *tenant, *job;
    bool can_inspect; /* otherwise it cannot be allowed to read only */
};
void wire_question(struct wire *wire, struct question *question);

/* CONTROL_ANSWER. */
struct approval_answer {
    uint64_t id;
    enum approved_access {
        APPROVE_NONE,
        APPROVE_READ,
        APPROVE_FULL
    } access;
    bool once; /* and not for the rest of the execution */
};
void wire_approval_answer(struct wire *wire, struct approval_answer *answer);

/* The access of the rule that such an answer gives. */
enum access approved_rule_access(enum approved_access access, uint16_t port);

/* The answer to CONTROL_GET_HOST_FILES. */
enum {
    SLOT_HOSTS,
    SLOT_RESOLV_CONF,
    HOST_FILES
};

/* The answer to CONTROL_GET_LOG, with SLOT_LOG_FILE and SLOT_LOG_FOLDER. */
struct log_position {
    struct timespec changed; /* the folder's ctime, from before the name was looked up */
    uint64_t part;           /* it differs whenever the file does */
    bool settled;            /* the folder cannot change without getting another ctime */
};

/* A keeper's greeting: what stays the same from `up` to `down`. */
struct sandbox_facts {
    pid_t keeper, proxy;
    int netns, userns; /* the numbers of the keeper's descriptors */
    struct fence_plan plan;
    struct cidr pinned[FAMILIES];
    char roots[PATH_MAX]; /* the SSL_CERT_FILE of `up`, or empty */
    char log[PATH_MAX];   /* the log of `up` */
    bool audits;
};

/* The keeper's parts of the fence come first. */
enum {
    SLOT_HOST_NETNS = FENCE_LISTENER /* the network namespace that `up` ran in */
};

/* CONTROL_STOPPED and CONTROL_TAKEN_DOWN. A proxy leaves `ending` to its keeper. */
struct stop_report {
    enum ending {
        ENDING_LOST_PROXY,
        ENDING_LOST_DATA, /* a server did not take all that the workload had sent */
        ENDING_WELL
    } ending;
    const char *summary; /* of what was refused; or NULL */
    bool denied;         /* the policy refused something, or would have */
};
void wire_stop_report(struct wire *wire, struct stop_report *report);

/* For a process that still can: fills those slots. A file that cannot be opened is an empty one. */
void control_open_host_files(int fds[HOST_FILES]);
