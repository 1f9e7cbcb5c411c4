/* What the project adds to Jansson. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* Has Jansson end the process when memory runs out, and not report it as bad input. */
void json_guard_memory(void);

/* Sets a string member, escaped as text_printable does. A NULL or empty text sets nothing. */
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_number(json_t *object, const char *key, int64_t number);

/* Appends a string to an array, escaped in the same way. */
void json_add_text(json_t *array, const char *text);

/* A string member, or "" if there is none. */
const char *json_get_text(const json_t *object, const char *key);
bool json_has_text(const json_t *object, const char *key, const char *text);

/* A number member, or 0 if there is none. */
int64_t json_get_number(const json_t *object, const char *key);

/* The member `key`, which `make` supplies if there is none yet. The object keeps the reference. */
json_t *json_ensure(json_t *object, const char *key, json_t *(*make)(void));

/* Appends a JSON string, escaped as json_put_text would have it. */
void json_write_text(const char *text, struct buffer *out);

/* Appends the document and a line feed. */
void json_write(const json_t *document, size_t flags, struct buffer *out);

MUST_CHECK bool json_parse(const struct buffer *text, json_t **document, struct error *error);
MUST_CHECK bool json_read_file(const char *path, json_t **document, struct error *error);
