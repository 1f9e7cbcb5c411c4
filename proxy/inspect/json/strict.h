/* JSON that every common parser reads alike. */
#pragma once

#include "base/json.h"
#include "proxy/inspect/inspection.h"

enum {
    STRICT_VALUES_MAX = 500000 /* since a tree takes far more memory than its text */
};

/* Decodes a whole body, and reads it. On false it has refused the body. */
MUST_CHECK bool strict_json_read(const struct inspection *inspection, struct buffer *body,
                                 json_t **document);

/* Whether some server could take one key for the other, though they may differ. */
bool keys_are_alike(const char *a, const char *b);

/* A string that has no control character; or NULL. A server could end it at one, or strip one. */
const char *strict_json_text(const json_t *value);
