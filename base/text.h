/* Small helpers for text, including text that a workload or an image chose. */
#pragma once

#include "base/base.h"

#include <string.h>

/* Copy or format into a fixed array, cutting the text short if need be. */
void text_copy(char *out, size_t size, const char *text);
PRINTF(3, 4) void text_format(char *out, size_t size, const char *format, ...);

/* Frees *text, and puts a string from the heap in its place. */
void text_replace(char **text, char *replacement);

/* Changes each character in place, as with tolower, and gives the text. */
char *text_map(char *text, int (*change)(int character));

/* As "%ju" would, without the cost of printf. Gives the end, where it puts a NUL. */
enum {
    TEXT_DECIMAL_SIZE = sizeof "18446744073709551615"
};
char *text_decimal(char *out, uint64_t value);

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix);

/* Whether the text matches a pattern, in which * is any text and nothing else is special. */
bool text_matches(const char *pattern, const char *text);

/* Whether it is not empty, and has only ASCII's letters and digits and these marks. */
bool text_made_of(const char *text, const char *marks);

/* Whether `text` is in a NULL-terminated list. */
bool text_listed(const char *text, const char *const *list);

/* Whichever of `best` and `other` is likelier to be what `typed` was meant as. NULL for neither. */
const char *text_nearer(const char *typed, const char *best, const char *other);

/* Parses plain decimal digits, with no sign or space, up to `most`. */
MUST_CHECK bool text_number(const char *text, size_t length, uint64_t most, uint64_t *out);

/* The value of a hexadecimal digit, or -1. */
int text_hex_digit(int character);

/* Writes 2 * size lower-case digits and a terminator. */
void text_hex(char *out, const void *bytes, size_t size);

/*
 * A copy that is safe on a terminal and valid in JSON. Control characters, direction overrides
 * and bytes that are not UTF-8 become \xNN.
 */
char *text_printable(const char *text);

/* The current time as RFC 3339, in UTC, to the millisecond. */
enum {
    TEXT_TIME_SIZE = 32
};
void text_time_now(char out[TEXT_TIME_SIZE]);
