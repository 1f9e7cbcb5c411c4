/* The body of a fetch, in either version of the protocol: reading it, and writing it afresh. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

enum {
    FETCH_WORDS = 22
};

struct fetch_body {
    enum fetch_command {
        FETCH_VERSION_0,
        FETCH_OBJECTS,
        FETCH_REFS,
        FETCH_BUNDLES
    } command;
    struct strings wants, shallows, haves;
    struct strings prefixes; /* of the refs to list */
    struct strings named;    /* whole lines that name a ref */
    char *filter;            /* or NULL */
    bool words[FETCH_WORDS]; /* capabilities, and arguments with no value */
    bool has_depth, has_since;
    uint64_t depth, since;
    bool relative, done;
    int markers;
};

/* Consumes `in`. On false, *fault says what is wrong. Free the body either way. */
MUST_CHECK bool fetch_body_read(struct fetch_body *body, struct buffer *in, const char **fault);

/* Lists are sorted, with each item once, so that neither order nor repetition can carry anything.
 */
void fetch_body_write(struct fetch_body *body, struct buffer *out);

/* Asks, in version 0, where a fetch of this depth would end. `more` has further lines of wants. */
void fetch_body_write_search(struct fetch_body *body, const struct buffer *more, uint64_t depth,
                             struct buffer *out);

void fetch_body_free(struct fetch_body *body);

void ids_sort(const struct strings *ids);
