/* TLS hellos written byte by byte, in shapes that no library would send. */
#pragma once

#include "base/buffer.h"

struct handshake {
    const char *server_name; /* or NULL */
    const char *token;       /* goes in the session id, near the start; or NULL */
    bool ech;
    size_t split_from_end; /* not 0: a second record holds this many last bytes */
};

/* The hello offers no key share, so a TLS 1.3 server answers it with a HelloRetryRequest. */
void handshake_write(struct handshake handshake, struct buffer *out);
