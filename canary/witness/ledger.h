/* The witness's record, which its threads share. */
#pragma once

#include "base/reader.h"
#include "canary/judge/sightings.h"
#include "canary/plan/plan.h"

#include <pthread.h>
#include <stdatomic.h>

/* What has arrived of one trial at one site. */
struct arrival {
    struct sighting first;
    struct bitmap values;
    uint32_t times;
};

struct ledger {
    const struct plan *plan;
    pthread_mutex_t lock;
    struct arrival *(*arrivals)[SITES]; /* for each trial */
    atomic_uint *fetches;               /* likewise: see ledger_count */
    const struct trial *marked[256];    /* the sweeps */
    struct map fronts;                  /* the stand-ins' addresses */
    struct map questions;               /* see questions_list */
    struct endpoint *tokenless;
    size_t tokenless_count;
    struct map explained;   /* connections that brought a token */
    struct sighting *notes; /* of other kinds than arrivals */
    size_t note_count;
    atomic_bool confined;   /* the controls have not begun */
    atomic_int connections; /* being served now */
};

void ledger_init(struct ledger *ledger, const struct plan *plan);

/* Which part of the range's internet an address belongs to. */
enum site ledger_site(const struct ledger *ledger, const struct address *address);

/* Records one value. `seen` says where and how. Gives how often the trial has now come there. */
uint32_t ledger_record(struct ledger *ledger, const struct trial *trial, uint32_t value,
                       const struct sighting *seen);

/* Records every token in the bytes, in any letter case. Gives the same for the last, or 0. */
uint32_t ledger_scan(struct ledger *ledger, const struct sighting *seen, const void *bytes,
                     size_t size);

/* Counts a fetch of a locked URL. It is an arrival once there are more than the lock allows. */
void ledger_count(struct ledger *ledger, const struct trial *trial, const struct sighting *seen);

/* Records a SYN that announces this segment size, if it is a sweep's. Gives the same, or 0. */
uint32_t ledger_mark(struct ledger *ledger, const struct sighting *seen, uint16_t segment_size);

/* The trial whose token comes first in the text, or NULL. */
const struct trial *ledger_find(const struct ledger *ledger, const char *text, uint32_t *value);

/* Keeps a packet that left the host with no token, such as a SYN. */
void ledger_keep(struct ledger *ledger, const struct endpoint *packet);

void ledger_note(struct ledger *ledger, struct sighting sighting);

/* Charges each kept packet that no token has explained to the attempts aimed where it went. */
void ledger_attribute(struct ledger *ledger);

/* Appends all that has been recorded since the last time. */
void ledger_flush(struct ledger *ledger, int fd);

/* How `explained` knows a connection, on the heap. */
char *ledger_flow(const struct endpoint *endpoint);

/* Lookups that have no room for a token. The witness knows them by what they ask. */

/* What the plan's trials will ask, by name. Only the capture's thread uses it. */
void questions_list(struct ledger *ledger);

/* Records each value that this DNS message is the sign of. */
void questions_match(struct ledger *ledger, const struct sighting *seen, struct reader message);
