/* The text of the log's lines. audit.c decides what gets one. */
#pragma once

#include "audit/write/audit.h"

/* Begins the audit's `line` as an open JSON object, with the fields that every record has. */
struct buffer *line_begin(struct audit *audit, const char *event);

/* Adds a field, unless `text` is NULL or empty. */
void line_put_text(struct buffer *line, const char *key, const char *text);
void line_put_number(struct buffer *line, const char *key, uint64_t number);

/* These leave the audit's `line` open, for queue_add or queue_write. */
void line_decision(struct audit *audit, const struct record *record);
void line_end(struct audit *audit, const struct record *record, const struct traffic *traffic,
              int64_t ms);
