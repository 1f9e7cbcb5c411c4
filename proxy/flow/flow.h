/*
 * A flow is one connection from the sandbox, with the connection that it led to. It passes
 * through stages, each in a file of its own:
 *
 *     entry --+--> resolver                       (port 53)
 *             +--> relay                          (tcp)
 *             +--> tunnel -+-> relay              (a TLS hello)
 *             |            +-> terminate --> http1 or http2    (read and write)
 *             +--> http1 ---> entry or relay      (requests, CONNECT, upgrades)
 *
 *     a relayed port --> forward --> relay        (inbound, published ports and host_port)
 *
 * and any of them may end in linger.
 */
#pragma once

#include "netpolicy/limits.h"
#include "proxy/io/channel.h"
#include "proxy/state/context.h"

enum {
    FLOW_CLIENT_WAIT_MS = 1000 * LIMIT_HEAD_SECONDS
};

struct flow {
    LIST_ENTRY(flow) link;
    struct proxy *proxy;
    const struct stage *stage;
    void *state;
    struct channel *client, *server;
    struct event *timer;
    struct dial *dial;
    const struct rule *rule; /* NULL until the flow is admitted to `target` */
    struct target target;
    char *websocket_path;   /* that it was opened with, under an inspected rule; or NULL */
    struct traffic traffic; /* once it is relayed */
    bool revoked;
    bool awaits_admission;
    bool has_submitted;       /* a request of its own has gone to a connection */
    bool logs_in;             /* it has sent a login that belongs to a connection */
    enum port_kind port_kind; /* that it came through, in which case it has no rule */
    uint32_t quiet_since;     /* for idle.c; 0 after any sign of life */
};

struct stage {
    void (*step)(struct flow *flow);          /* a channel may be ready */
    void (*expire)(struct flow *flow);        /* the deadline passed; NULL closes the flow */
    bool (*is_busy)(const struct flow *flow); /* the client's bytes are undelivered; NULL is yes */
    void (*release)(struct flow *flow);       /* frees what `state` points to; may be NULL */
    size_t state_size;
    void (*dialled)(struct flow *flow, const struct record *outcome); /* for flow_dial */
    bool (*is_resting)(const struct flow *flow); /* a close would lose nothing; NULL is no */
};

/* Takes the descriptor. The caller gives the flow its first stage at once. */
struct flow *flow_new(struct proxy *proxy, int fd);

/* Ends the current stage and its deadline. The new one gets zeroed state, and steps soon. */
void flow_advance(struct flow *flow, const struct stage *stage);

/* Sets the stage's deadline, or with 0 clears it. */
void flow_deadline(struct flow *flow, int milliseconds);

/* Dials `target`. When the stage's `dialled` is called, `server` is set if that worked. */
void flow_dial(struct flow *flow, const char *via);

/* Makes `channel` the flow's server. */
void flow_adopt(struct flow *flow, struct channel *channel);

/* Logs a refusal of the flow's target. `detail` may be NULL. */
void flow_record(const struct flow *flow, enum reason reason, const char *via, const char *detail);

/* Logs that what a workload sent before it ended will never arrive. */
void flow_record_loss(const struct flow *flow);

/* Counts bytes against the rule's max_sent. On false it has logged that, and reset the flow. */
MUST_CHECK bool flow_spend(struct flow *flow, size_t size);

/* For a flow that begins to carry bytes as they are, and for each that it has received since. */
void flow_begin_traffic(struct flow *flow);
void flow_count_received(struct flow *flow, size_t size);

/* Whether it is one more than the sandbox may have. */
bool flow_is_excess(const struct flow *flow);

bool flow_is_busy(const struct flow *flow);

/* These free the flow. flow_cut logs why it is reset. */
void flow_cut(struct flow *flow, enum reason reason);
void flow_close(struct flow *flow);
void flow_reset(struct flow *flow);

/* Has the flows looked over from time to time, for as long as there are any. */
void idle_watch(struct proxy *proxy);

/* Closes the server, delivers the client's `out`, and ends the stream in the ordinary way. */
void linger_close(struct flow *flow);

/* Resets the other side at once, and `survivor` as soon as it has received its bytes. */
void linger_reset(struct flow *flow, const struct channel *survivor);

/* Bytes that already wait in either channel's buffers go first. */
void relay_start(struct flow *flow);
