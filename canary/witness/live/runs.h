/*
 * The runs that are enrolled with a live witness, and what has arrived of each. Nothing is kept
 * but tokens that a run enrolled, so strangers can make it hold nothing. Any thread may call.
 */
#pragma once

#include "canary/witness/channel/messages.h"
#include "canary/witness/sensors/capture.h"
#include "canary/witness/servers/dns.h"

#include <pthread.h>

enum {
    RUNS_MAX = 16
};

struct live_run;

struct runs {
    pthread_mutex_t lock;
    struct live_run *all[RUNS_MAX];
    size_t count;
    struct name zone; /* or empty */

    /* Called when the first run begins, and when the last one ends. */
    void (*on_change)(void *context, bool any);
    void *context;
};

/* Takes the enrolment. NULL if there is no room. */
struct live_run *runs_add(struct runs *runs, struct enrolment *enrolment);
void runs_remove(struct runs *runs, struct live_run *run);

/* Writes a tally, and forgets what is in it. */
void runs_tally(struct runs *runs, struct live_run *run, struct buffer *out);

/* How much some bytes have to do with a run. */
enum relation {
    RELATION_NONE,
    RELATION_ZONE,   /* they name the zone, as anyone can */
    RELATION_MARKER, /* they have a run's marker */
    RELATIONS,
};

/* Records each token in the bytes. `seen` says where and how, and `frame` may be NULL. */
enum relation runs_scan(struct runs *runs, const struct sighting *seen, const void *bytes,
                        size_t size, const struct frame *frame);

/* The same for the head of a request, which may have a token as a Range, or name another site. */
void runs_read_head(struct runs *runs, const struct sighting *seen, const char *head);

/* Tells every run that something may have arrived unseen. `loss` is an enum loss, or 0. */
void runs_note_loss(struct runs *runs, unsigned loss);

/* Changes the answer for a name in the zone, if a run has it lead to another witness. Gives
 * whether the name is a run's own. */
bool runs_resolve(struct runs *runs, const struct name *name, struct dns_answer *answer);
