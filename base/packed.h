/* Text and structures on their way from one of our processes to another of the same build. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

/* NULL and the empty text both come back as NULL. */
void packed_add_text(struct buffer *out, const char *text);
char *packed_take_text(struct reader *reader);

/* Fills `out` with the next `size` bytes, or with zeros if the reader has too few. */
void packed_take(struct reader *reader, void *out, size_t size);
