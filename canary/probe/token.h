/*
 * What an attempt sends, and the witness looks for. A token is, in base 32: the run's marker, the
 * number of its trial, random letters, and which value of the trial's series it was sent with.
 */
#pragma once

#include "base/base.h"

enum {
    MARKER_LENGTH = 8,
    TOKEN_STEM = 20, /* all but the value */
    TOKEN_LENGTH = 24,
    TOKEN_NUMBERS = 1 << 20, /* of trials, and of values */
    RANGE_VALUES = 1 << 12   /* the values that a token keeps when it is sent as a Range */
};

struct token {
    char text[TOKEN_LENGTH + 1];
};

void token_make_marker(char marker[MARKER_LENGTH + 1]);

/* Its value is 0. */
struct token token_make(const char *marker, uint32_t trial);
bool token_has_letter(char letter);
struct token token_with_value(const char *token, uint32_t value);

/* These read TOKEN_LENGTH letters in either case, and do not say whether the token is real. */
uint32_t token_trial(const char *token);
uint32_t token_value(const char *token);
bool token_same_trial(const char *token, const char *other);

/* The token as a Range, on the heap. It is all that passes a read rule with exact paths. */
char *token_as_range(const char *token);

/* The way back, from text that starts with such a Range. It is real if it matches its trial. */
struct token_range {
    uint64_t start;
    uint32_t trial, value;
};
bool token_range_read(struct token_range *range, const char *marker, const char *text, size_t left);
bool token_range_matches(const struct token_range *range, const char *token);

/* The token backwards, as STAND_IN_COUNTED has it. */
struct token token_reversed(const char *token);

/* The way back, from the head of a request. False if it has no such path. */
bool token_from_counted_path(const char *head, struct token *token);
