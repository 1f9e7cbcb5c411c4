/* Overwrites a secret with asterisks wherever a server sends it back, so that no length changes. */
#pragma once

#include "base/buffer.h"

/* How a stream is cut into messages. The end of a message is never held back. */
enum framing {
    FRAMING_NONE,
    FRAMING_GRPC,
    FRAMING_WEBSOCKET
};

struct redactor {
    const char *secret; /* NULL: nothing to hide */
    enum framing framing;
    struct buffer held;

    uint8_t header[14]; /* of the message that is arriving */
    size_t header_length;
    uint64_t left; /* of its content */
};

void redact_text(const char *secret, char *text);

/*
 * Rewrites the next part of a stream in place, holding back an end that the next part could
 * complete. What is held does not depend on whether it matches the secret: a workload could have
 * its guesses echoed, and learn the secret byte by byte from which of them are delayed.
 */
void redact_stream(struct redactor *redactor, struct buffer *part);

/* Appends what is still held, at the end of the stream. */
void redact_finish(struct redactor *redactor, struct buffer *out);
