/*
 * Ranges of bytes: RFC 9110, section 14. A range could cut a secret into pieces that no search
 * finds. So the server is asked for a margin on each side, and that is cut off after the search.
 */
#pragma once

#include "base/buffer.h"
#include "base/net/head.h"

struct range {
    bool suffix;          /* it is the last `last` bytes */
    uint64_t first, last; /* `last` is INT64_MAX if it was left open */
};

/* Reads the value of a Range field, if that is one range of bytes. */
MUST_CHECK bool range_parse(const char *text, struct range *range);
void range_set(struct fields *fields, const struct range *range);

/* Where the part in a 206 starts, or 0. */
uint64_t range_start_of(const struct head *response);

/* Makes a 200 of known length the 206 that has all of it, so that margins_plan can take a part. */
void range_mark_whole(struct head *response);

/* Zeroed, it cuts nothing off. */
struct margins {
    bool asked; /* the client asked for `wanted` */
    struct range wanted;
    bool cutting;
    uint64_t skip, take; /* of the body that is still to come */
};

/* Widens the request's Range, which must be one that range_parse takes, if it has any. */
void margins_add(struct margins *margins, uint64_t size, struct head *request);

/* Makes a response's head that of the wanted range. False if it is a part with no such margins. */
MUST_CHECK bool margins_plan(struct margins *margins, uint64_t size, const struct head *request,
                             struct head *response);

/* Cuts the next part of the body. */
void margins_cut(struct margins *margins, struct buffer *part);
