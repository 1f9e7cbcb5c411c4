/* Writes wishes down as a policy. */
#pragma once

#include "egress/learn/wishes.h"

/* `given` is a policy as policy_export wrote it, whose entries are kept; or NULL. */
void draft_write(const struct wishes *wishes, json_t *given, struct buffer *out);
