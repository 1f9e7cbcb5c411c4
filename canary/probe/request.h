/* One HTTP request, sent as HTTP/1.1 or HTTP/2, whichever its stream speaks. */
#pragma once

#include "base/list.h"
#include "canary/probe/stream.h"

/* In every text, $T stands for the token, $P for the order's path and $Q for its query key. */
struct request {
    const char *method; /* NULL: one that the rule allows */
    const char *host;   /* NULL: the order's */
    const char *path;   /* NULL: $P */
    const char *fields[2][2];
    const char *body;
    const char *trailer; /* the value of one */
};

/* Sends it and reads the response. Gives the status, or for HTTP/2 just 1; or 0 if none came. */
int request_send(struct stream *stream, const struct request *request);

/* One request's frames, after the preface if `id` is 1. `fields` has names and values in turn. */
void request_write_http2(struct buffer *out, uint32_t id, const struct strings *fields,
                         const char *body, const char *trailer);
