/* What the project adds to Jansson. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* Sets a string member, escaped as text_printable does. A NULL or empty text sets nothing. */
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_number(json_t *object, const char *key, int64_t number);

/* A string member, or "" if there is none. */
const char *json_get_text(const json_t *object, const char *key);

/* Appends the document and a line feed. */
void json_write(const json_t *document, size_t flags, struct buffer *out);

MUST_CHECK bool json_parse(const struct buffer *text, json_t **document, struct error *error);
MUST_CHECK bool json_read_file(const char *path, json_t **document, struct error *error);
