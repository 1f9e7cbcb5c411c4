/* The text of the log's lines, and the write. audit.c decides what gets one. */
#pragma once

#include "audit/write/audit.h"

/* Begins the audit's `line` as an open JSON object, with the fields that every record has. */
struct buffer *line_begin(struct audit *audit, const char *event);

/* Adds a field, unless `text` is NULL or empty. */
void line_put_text(struct buffer *line, const char *key, const char *text);
void line_put_number(struct buffer *line, const char *key, uint64_t number);

/* Ends the line as the chain's next, and writes it. On false, errno is the cause. */
bool line_write(struct audit *audit);

bool line_write_decision(struct audit *audit, const struct record *record);
bool line_write_end(struct audit *audit, const struct record *record, const struct traffic *traffic,
                    int64_t ms);
