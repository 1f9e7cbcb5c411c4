/* What is signed: an in-toto statement, version 1, with the test-result predicate. */
#pragma once

#include "base/json.h"

/* `files` maps the name of each file of the report to its digest. */
void statement_write(const json_t *report, json_t *files, struct buffer *out);

/* Gives that map back. */
MUST_CHECK bool statement_read(const struct buffer *text, json_t **files, struct error *error);
