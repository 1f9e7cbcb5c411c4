/* RFC 4648, section 4. */
#pragma once

#include "base/buffer.h"

/* On the heap. */
char *base64_encode(const void *bytes, size_t size);

/* Appends the bytes. More than one text gives the same ones. */
MUST_CHECK bool base64_decode(const char *text, struct buffer *out);
