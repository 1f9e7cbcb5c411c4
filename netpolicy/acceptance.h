/* Who has accepted the risk of an open channel. The canary reads it; the enforcer ignores it. */
#pragma once

#include "netpolicy/document.h"

struct acceptance {
    char *owner, *reason; /* both NULL if nobody has */
    char until[sizeof "YYYY-MM-DD"];
};

MUST_CHECK bool acceptance_parse(struct acceptance *acceptance, const struct node *value,
                                 struct error *error);
void acceptance_free(struct acceptance *acceptance);
