/* An execution's latest refusals, which its own workload may read. */
#pragma once

#include "audit/record.h"
#include "base/json.h"

/* Zeroed to begin with. */
struct recent {
    json_t *by_key; /* the oldest first */
};

void recent_add(struct recent *recent, const struct record *record);

/* Appends a JSON list, with the latest first. */
void recent_format(const struct recent *recent, struct buffer *out);

void recent_free(struct recent *recent);
