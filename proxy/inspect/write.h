/* `access: write`. A request passes as it is, but for what could undo the rule's own limits. */
#pragma once

#include "proxy/inspect/inspection.h"

enum reason write_request(struct inspection *inspection, struct head *request);
void write_filter_fields(const struct rule *rule, struct fields *fields);

/* Whether a field of this name usually carries a credential. */
bool write_is_credential(const char *name);
