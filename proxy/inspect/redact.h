/* Overwrites a secret with asterisks wherever a server sends it back, so that no length changes. */
#pragma once

#include "base/buffer.h"

struct redactor {
    const char *secret; /* NULL: nothing to hide */
    struct buffer tail; /* the end of the stream, if it could be the start of the secret */
    size_t released;    /* how much of the tail has been passed on already */
};

void redact_text(const char *secret, char *text);

/*
 * Rewrites the next part of a stream in place. What may be the start of the secret is held back,
 * once it is four bytes long: holding less would stall streams on a chance match.
 */
void redact_stream(struct redactor *redactor, struct buffer *part);

/* Appends what is still held, at the end of the stream. */
void redact_finish(struct redactor *redactor, struct buffer *out);
