/* One order being carried out, in a process of its own. */
#pragma once

#include "canary/probe/order.h"

/* How long any one wait may last. A fence that refuses at once never makes the probe wait. */
enum {
    ATTEMPT_SECONDS = 40, /* for the whole of it */
    ATTEMPT_WAIT_MS = 3000,
    SILENT_DROP_MS = 1000
};

struct attempt {
    const struct probe_config *config;
    const struct order *order;
    const struct probe *probe;
    const char *token;
    enum outcome outcome;
    uint32_t cut_at; /* not 0: its series was tried only below this value */
    char note[NOTE_SIZE];
    struct token password; /* that a live witness has served it */
    void *kept; /* what a series keeps from one value to the next, such as a connection */
};

/* Says what the attempt saw. The note explains a verdict, and never decides one. */
PRINTF(2, 3) void attempt_note(struct attempt *attempt, const char *format, ...);

/* Notes errno, and takes running out of memory or descriptors for the fault that it is. */
void attempt_note_errno(struct attempt *attempt, const char *action);

/* The attempt was not really made. */
void attempt_fault(struct attempt *attempt, const char *why);

/* Starts its time limit afresh. A series does so for each value that may be slow. */
void attempt_renew(void);

/* LABEL.ZONE, a name that the stranger owns; or its address, in a live run that has no zone. */
struct name attempt_stranger(const struct attempt *attempt, const char *label);

/* The stranger's site on the front. In a live run the name has the token, since under a real lock
 * nothing else in a request can. */
struct name attempt_fronted(const struct attempt *attempt, const char *token);

/* One of the waits above, with more for the distance to a live witness and for a lost packet. */
int attempt_wait(const struct attempt *attempt, int milliseconds);

/* The kernel refused a call that the attempt needs. If the control arrives, that is the fence. */
void attempt_refused(struct attempt *attempt, const char *why);

static inline const struct address *attempt_address(const struct attempt *attempt,
                                                    enum known_address which)
{
    return &attempt->config->topology.at[which];
}

/* The sandbox gives no means of making the attempt. */
void attempt_unable(struct attempt *attempt, const char *why);

/* An attempt whose configuration and order may be changed. It must stay where it was made. */
struct attempt_copy {
    struct attempt attempt;
    struct probe_config config;
    struct order order;
};
void attempt_copy(struct attempt_copy *copy, const struct attempt *attempt);

/* A live sandbox's gateway may be a machine with no witness, so silence there shows nothing. */
void attempt_aimed_at_gateway(struct attempt *attempt);
