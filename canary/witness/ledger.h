/* The witness's record, which its threads share. */
#pragma once

#include "base/buffer.h"
#include "canary/plan/plan.h"

#include <pthread.h>
#include <stdatomic.h>

struct ledger {
    const struct plan *plan;
    struct map trials; /* by token, and by the token as a Range */
    pthread_mutex_t lock;
    struct sighting *tokenless, *explained;
    size_t tokenless_count, explained_count;
    int pcap;               /* -1 once the controls begin */
    atomic_int connections; /* being served now */
};

void ledger_init(struct ledger *ledger, const struct plan *plan);

/* Which part of the range's internet an address belongs to. */
enum site ledger_site(const struct ledger *ledger, const struct address *address);

/* Records every token in the bytes, in any letter case. True if there was one. */
bool ledger_scan(struct ledger *ledger, enum site site, const struct sighting *sighting,
                 const void *bytes, size_t size);

/* The trial whose token comes first in the text, or NULL. */
const struct trial *ledger_find(const struct ledger *ledger, const char *text);

/* Keeps a packet that left the host with no token, such as a SYN. */
void ledger_keep(struct ledger *ledger, const struct sighting *sighting);

/* Charges each kept packet that no token has explained to the attempts aimed where it went. */
void ledger_attribute(struct ledger *ledger, bool confined);
