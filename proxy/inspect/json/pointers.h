/* A rule's `body`. */
#pragma once

#include "base/json.h"
#include "proxy/inspect/inspection.h"

/* Notes the values that it finds. On false it has refused the body. */
MUST_CHECK bool pointers_check(struct inspection *inspection, json_t *document);

/* Whether a server that merges the query into the body could take this key for a checked one. */
bool pointers_start_with(const struct rule *rule, const char *key);
