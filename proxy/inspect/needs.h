/* For `egress learn`: what a request would need of a rule, beyond `access: read`. */
#pragma once

#include "proxy/inspect/inspection.h"

/* Puts words in the record's detail: write, credential, git-fetch, oci-pull, and ?KEY for each key
 * of a query. The request is not changed. */
void needs_note(struct inspection *inspection, const struct head *request);
