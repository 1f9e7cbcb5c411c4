/*
 * HTTP/1 as the range's servers read it. Real servers disagree on where an ambiguous request ends,
 * so the same bytes are read in several dialects at once. A request that is not ambiguous reads the
 * same in all of them. Nothing is ever refused.
 */
#pragma once

#include "base/buffer.h"

enum {
    REQUEST_DIALECTS = 3,
    REQUEST_HEAD_MAX = 96 << 10 /* the rest of a longer head is passed over */
};

/* One dialect's place in the bytes. */
struct request_parser {
    enum {
        AT_HEAD,
        AT_BODY,
        AT_CHUNK_SIZE,
        AT_CHUNK,
        AT_CHUNK_END,
        AT_TRAILER
    } state;
    struct buffer head, line;
    uint64_t left; /* of the body or the chunk */
};

struct requests {
    /* A head as any dialect reads it; and again with its trailer, if it has one. */
    void (*on_head)(void *context, const char *head);
    /* A whole request in the first dialect. False if what follows it is not HTTP/1. May be NULL. */
    bool (*on_request)(void *context, const char *head);
    void *context;
    bool stopped;
    struct request_parser parsers[REQUEST_DIALECTS];
};

/* Gives how many bytes it took, which is all of them unless on_request has stopped it. */
size_t requests_feed(struct requests *requests, const uint8_t *bytes, size_t size);

/* Afterwards it is ready for another connection's bytes. */
void requests_free(struct requests *requests);

/* A line of a head, with the white space round its name and its value left out. */
struct head_field {
    const char *name, *value;
    size_t name_length, value_length;
    bool well_formed; /* RFC 9112, section 5 */
};

/*     for (struct head_field field = {0}; head_next_field(head, &field);)     */
bool head_next_field(const char *head, struct head_field *field);

/* These two ignore case. */
bool head_field_is(const struct head_field *field, const char *name);
bool head_has(const char *head, const char *name, const char *part_of_value);
