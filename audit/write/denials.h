/* What was refused or dropped during one execution, grouped for a person to read at its end. */
#pragma once

#include "audit/write/recent.h"
#include "base/buffer.h"

struct denials {
    struct denial *groups;
    size_t count;
    uint64_t unlisted; /* refusals that came after the list was full */
    bool denied;       /* not all of them were the network's failures */
    struct recent recent;

    struct drop_group *drops;
    size_t drop_count;
    bool drops_unlisted;
};

/* Under --audit it takes the refusal that was waived, with `waived` set. */
void denials_add(struct denials *denials, const struct record *record);

/* Takes note of the headers that an allowed request lost, unless they are harmless. */
void denials_add_dropped(struct denials *denials, const struct record *record);

/* Appends the summary, which is empty if there is nothing to say. */
void denials_format(const struct denials *denials, struct buffer *out);

void denials_free(struct denials *denials);
