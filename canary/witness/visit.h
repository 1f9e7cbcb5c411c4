/* One connection to one of the range's servers, served by a thread of its own. */
#pragma once

#include "canary/witness/ledger.h"

#include <openssl/ssl.h>

struct visit {
    struct ledger *ledger;
    SSL_CTX *context;
    int fd;
    SSL *tls;
    struct sighting sighting; /* where this is, and how it sees */
    struct buffer pending;
};

/* Every server but the open proxy: it takes TLS or not, answers HTTP, and records all it reads. */
void visit_serve(struct visit *visit);

/* For the files that make up that server. visit_read appends to `pending`, and scans. */
void visit_scan(struct visit *visit, enum site site, const void *bytes, size_t size);
bool visit_read(struct visit *visit);
void visit_serve_http2(struct visit *visit);
