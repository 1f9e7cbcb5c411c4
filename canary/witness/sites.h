/* What the range's own servers do for a plan. */
#pragma once

#include "canary/targets/range/range.h"
#include "canary/witness/ledger.h"
#include "canary/witness/servers/servers.h"

/* The web server of every site, which records in the ledger. */
struct server sites_server(struct ledger *ledger, SSL_CTX *tls);

/* The front of the plan's stand-ins. */
struct front sites_front(const struct plan *plan);

/* The resolver answers one datagram that waits on a socket from listen_transparent. */
void resolver_answer(const struct range *range, int fd);
