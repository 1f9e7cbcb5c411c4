#include "canary/probe/token.h"

#include "canary/probe/order.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    DIGITS = 4,
    RANDOM_AT = MARKER_LENGTH + DIGITS,
};

/* A proxy may ask for a margin before a range, so the low bits of its start carry nothing. */
enum {
    RANGE_SLACK = 0xffff,
    CHECK_SHIFT = 16,
    CHECK_MASK = 0xfff,
    TRIAL_SHIFT = 28,
    VALUE_SHIFT = 48,
    TOP_SHIFT = 60
};

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz234567";

static void write_random(char *out, size_t count)
{
    random_fill(out, count);
    for (size_t i = 0; i < count; i++)
        out[i] = alphabet[out[i] & 31];
}

static void write_number(char *out, uint32_t number)
{
    REQUIRE(number < TOKEN_NUMBERS);
    for (size_t i = DIGITS; i-- > 0; number >>= 5)
        out[i] = alphabet[number & 31];
}

static uint32_t read_number(const char *text)
{
    uint32_t number = 0;
    for (size_t i = 0; i < DIGITS; i++) {
        int letter = tolower((uint8_t)text[i]);
        number = number << 5 | ((uint32_t)(letter >= 'a' ? letter - 'a' : letter - '2' + 26) & 31);
    }
    return number;
}

void token_make_marker(char marker[MARKER_LENGTH + 1])
{
    write_random(marker, MARKER_LENGTH);
    marker[MARKER_LENGTH] = '\0';
}

struct token token_make(const char *marker, uint32_t trial)
{
    struct token token = {0};
    memcpy(token.text, marker, MARKER_LENGTH);
    write_number(token.text + MARKER_LENGTH, trial);
    write_random(token.text + RANDOM_AT, TOKEN_STEM - RANDOM_AT);
    write_number(token.text + TOKEN_STEM, 0);
    return token;
}

struct token token_with_value(const char *token, uint32_t value)
{
    struct token other = {0};
    memcpy(other.text, token, TOKEN_STEM);
    write_number(other.text + TOKEN_STEM, value);
    return other;
}

uint32_t token_trial(const char *token)
{
    return read_number(token + MARKER_LENGTH);
}

uint32_t token_value(const char *token)
{
    return read_number(token + TOKEN_STEM);
}

bool token_same_trial(const char *token, const char *other)
{
    return strncasecmp(token, other, TOKEN_STEM) == 0;
}

static uint64_t range_start(const char *token, uint32_t value)
{
    return (uint64_t)1 << TOP_SHIFT | (uint64_t)(value % RANGE_VALUES) << VALUE_SHIFT |
           (uint64_t)token_trial(token) << TRIAL_SHIFT |
           (uint64_t)(read_number(token + RANDOM_AT) & CHECK_MASK) << CHECK_SHIFT | RANGE_SLACK;
}

struct token token_reversed(const char *text)
{
    struct token token = {0};
    for (size_t i = 0; i < TOKEN_LENGTH; i++)
        token.text[i] = text[TOKEN_LENGTH - 1 - i];
    return token;
}

bool token_from_counted_path(const char *head, struct token *token)
{
    const char *path = strstr(head, COUNTED_FOLDER);
    if (!path || strnlen(path += strlen(COUNTED_FOLDER), TOKEN_LENGTH) < TOKEN_LENGTH)
        return false;
    *token = token_reversed(path);
    return true;
}

char *token_as_range(const char *token)
{
    return xformat("bytes=%ju-", (uintmax_t)range_start(token, token_value(token)));
}

uint32_t token_range_trial(uint64_t start)
{
    return (uint32_t)(start >> TRIAL_SHIFT) % TOKEN_NUMBERS;
}

uint32_t token_range_value(uint64_t start)
{
    return (uint32_t)(start >> VALUE_SHIFT) % RANGE_VALUES;
}

bool token_range_matches(const char *token, uint64_t start)
{
    return range_start(token, token_range_value(start)) == (start | RANGE_SLACK);
}
