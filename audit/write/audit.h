/* The audit log: one JSON object a line. docs/audit-log.md describes the format. */
#pragma once

#include "audit/write/denials.h"
#include "audit/write/flood.h"
#include "audit/write/output.h"
#include "audit/write/queue.h"
#include "base/text.h"
#include "control/counters.h"

#include <event2/event.h>

enum {
    AUDIT_FOLLOW_MS = 250
};

/* What one request or relayed connection has carried. */
struct traffic {
    int64_t began; /* by clock_ms; or 0 if it has not */
    uint64_t sent, received;
    int status;
};

struct audit {
    int fd; /* as output_new takes it; with -1 nothing can be logged, and so nothing allowed */
    const char *sandbox;
    uint64_t limit;          /* the bytes that a day's grants may take, or 0 for the usual */
    struct event *timer;     /* for the next summary */
    struct event *following; /* set while audit_follow is due; or NULL */
    bool (*record_open)(void *context); /* logs each open connection again, after a rotation */
    void *context;
    struct counters *counters; /* or NULL */

    /* The rest is one execution's. */
    struct output *output; /* NULL if there is no `fd` */
    uint64_t rotations;    /* of the output, when the open connections last got records */
    char *tenant, *job;
    struct token_bucket grants;
    struct flood flood;
    uint64_t unlisted[REASON_COUNT]; /* refusals that wait for a summary */
    int summary_ms;
    bool failing;           /* the last write failed */
    struct log_chain chain; /* as far as it is on file */
    struct queue queue;
    struct buffer line;        /* the one being written */
    char time[TEXT_TIME_SIZE]; /* as lines had it at `time_ms` */
    int64_t time_ms;
    struct denials denials;
    bool started; /* this execution has had a policy */
};

/* Turns to a new execution. Takes `fd`. */
void audit_hand_over(struct audit *audit, int fd, const char *tenant, const char *job);
void audit_free(struct audit *audit);

/* Has summaries written on time by this loop, or with NULL no longer. */
void audit_attach(struct audit *audit, struct event_base *base);

/* Logs that a policy comes into force: `start` for an execution's first, and then `reload`. */
MUST_CHECK bool audit_policy(struct audit *audit, const struct policy *policy, struct error *error);

/* Logs a change that allows nothing, and so goes ahead even if it cannot be logged. */
void audit_event(struct audit *audit, const char *event);

/* Follows a rotation, and sees that every connection has a record. On false, none may go on. */
MUST_CHECK bool audit_follow(struct audit *audit);

/* REASON_ALLOWED, unless a grant is known to be impossible now. */
enum reason audit_check(struct audit *audit);

/* Logs something allowed. On false it must not happen, and the record has become its refusal. */
MUST_CHECK bool audit_grant(struct audit *audit, struct record *record);

/* The same, but it must also wait for queue_commit. If that fails, the caller logs the refusal. */
MUST_CHECK bool audit_queue_grant(struct audit *audit, struct record *record,
                                  struct ticket *ticket);

/*
 * Logs a dial that failed after a packet had left. That was allowed, and so is never just counted.
 */
void audit_attempt(struct audit *audit, const struct record *record);

/* In a flood, or while the log cannot be written, it is only counted: see flood.h. */
void audit_refusal(struct audit *audit, const struct record *record);

/* Counts bytes that the workload has sent, or is to receive. */
void audit_count(struct audit *audit, struct traffic *traffic, uint64_t sent, uint64_t received);

/* Queues the end of a request or a connection, if it ever began. `ticket` may be NULL. */
void audit_queue_end(struct audit *audit, const struct record *record,
                     const struct traffic *traffic, struct ticket *ticket);

/* Never NULL. */
struct counters *audit_counters(const struct audit *audit);
