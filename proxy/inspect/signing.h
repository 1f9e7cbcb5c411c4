/* What a rule's credential asks of a request, and the tokens that it buys. */
#pragma once

#include "proxy/inspect/inspection.h"

/* For a request that is otherwise allowed, under a rule that has a credential. */
enum reason signing_prepare(struct inspection *inspection, const struct head *request);

/* Whether the value is a bearer token that came from a path in `issues`, and so may pass. */
bool signing_is_bought(const struct inspection *inspection, const char *authorization);

/* Remembers the tokens in the answer from such a path: as JSON, or else as a form. */
void signing_learn_tokens(const struct inspection *inspection, const json_t *document);
void signing_learn_form(struct inspection *inspection);
