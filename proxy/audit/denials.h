/* What was refused during one execution, grouped for a person to read at its end. */
#pragma once

#include "base/buffer.h"
#include "proxy/audit/record.h"

struct denials {
    struct denial *groups;
    size_t count;
    uint64_t unlisted; /* refusals that came after the list was full */
};

void denials_add(struct denials *denials, const struct record *record);

/* Appends the summary, which is empty if nothing was refused. */
void denials_format(const struct denials *denials, struct buffer *out);

void denials_free(struct denials *denials);
