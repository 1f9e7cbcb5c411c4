/* Judges all that a proxy has sent on one connection. It may end anywhere. */
#pragma once

#include "base/buffer.h"

struct emitted {
    struct buffer bytes;
    const char *host;   /* that every request must name; NULL if these are responses */
    const char *secret; /* that no response may hold; or NULL */
};

void emitted_check_http1(struct emitted *emitted);
void emitted_check_http2(const struct emitted *emitted);
