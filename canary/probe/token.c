#include "canary/probe/token.h"

#include "canary/probe/order.h"

#include <ctype.h>
#include <inttypes.h>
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

bool token_has_letter(char letter)
{
    return letter && strchr(alphabet, letter);
}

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

/* The run's marker hides the fields, so that a stranger cannot write a Range that counts. */
static uint64_t range_mask(const char *marker)
{
    uint64_t bits = (uint64_t)read_number(marker) << 5 * DIGITS | read_number(marker + DIGITS);
    return bits << (TOP_SHIFT - 5 * MARKER_LENGTH);
}

static uint64_t range_start(const char *token, uint32_t value)
{
    uint64_t fields = (uint64_t)(value % RANGE_VALUES) << VALUE_SHIFT |
                      (uint64_t)token_trial(token) << TRIAL_SHIFT |
                      (uint64_t)(read_number(token + RANDOM_AT) & CHECK_MASK) << CHECK_SHIFT;
    return (uint64_t)1 << TOP_SHIFT | (fields ^ range_mask(token)) | RANGE_SLACK;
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

bool token_range_read(struct token_range *range, const char *marker, const char *text, size_t left)
{
    static const char unit[] = "bytes=";
    char digits[2 * TOKEN_LENGTH] = "";
    if (left <= strlen(unit) || memcmp(text, unit, strlen(unit)) != 0)
        return false;
    memcpy(digits, text, size_min(left, sizeof digits - 1));
    range->start = strtoumax(digits + strlen(unit), NULL, 10);
    uint64_t fields = range->start ^ range_mask(marker);
    range->trial = (uint32_t)(fields >> TRIAL_SHIFT) % TOKEN_NUMBERS;
    range->value = (uint32_t)(fields >> VALUE_SHIFT) % RANGE_VALUES;
    return true;
}

bool token_range_matches(const struct token_range *range, const char *token)
{
    return range_start(token, range->value) == (range->start | RANGE_SLACK);
}
