#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

void text_copy(char *out, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memmove(out, text, length);
    out[length] = '\0';
}

void text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out, size, format, arguments);
    va_end(arguments);
}

char *text_decimal(char *out, uint64_t value)
{
    char *end = out + 1;
    for (uint64_t rest = value; (rest /= 10);)
        end++;
    *end = '\0';
    for (char *at = end; at > out; value /= 10)
        *--at = (char)('0' + value % 10);
    return end;
}

void text_replace(char **text, char *replacement)
{
    memory_forget(*text);
    *text = replacement;
}

char *text_map(char *text, int (*change)(int character))
{
    for (char *at = text; *at; at++)
        *at = (char)change((uint8_t)*at);
    return text;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && text_equal(text + length - tail, suffix);
}

bool text_listed(const char *text, const char *const *list)
{
    for (; *list; list++)
        if (text_equal(text, *list))
            return true;
    return false;
}

/* The edits that turn one into the other, in any case. Swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 40
    };
    size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST),
           cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
            cost[i][j] =
                size_min(size_min(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = size_min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *text_nearer(const char *typed, const char *best, const char *other)
{
    size_t distance = edit_distance(typed, other);
    bool near = 2 * distance <= strlen(other) || strcasestr(typed, other);
    return near && (!best || distance < edit_distance(typed, best)) ? other : best;
}

bool text_number(const char *text, size_t length, uint64_t most, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9' || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, (uint64_t)(text[i] - '0'), &value))
            return false;
    }
    if (length == 0 || value > most)
        return false;
    *out = value;
    return true;
}

int text_hex_digit(int character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    if (character >= 'a' && character <= 'f')
        return character - 'a' + 10;
    if (character >= 'A' && character <= 'F')
        return character - 'A' + 10;
    return -1;
}

void text_hex(char *out, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *in = bytes;
    for (size_t i = 0; i < size; i++) {
        *out++ = digits[in[i] >> 4];
        *out++ = digits[in[i] & 15];
    }
    *out = '\0';
}

/* The length of the harmless character at `text`, or 0. RFC 3629, section 3. */
static size_t printable_length(const uint8_t *text)
{
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (text[0] < 0x80)
        return text[0] >= 0x20 && text[0] != 0x7f;
    if (text[0] < 0xc2 || text[0] > 0xf4)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t point = text[0] & (0xffu >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fu);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return point < least[length] || point > 0x10ffff || surrogate || reorders ? 0 : length;
}

char *text_printable(const char *text)
{
    char *copy = xalloc(4 * strlen(text) + 1), *out = copy;
    while (*text) {
        size_t length = printable_length((const uint8_t *)text);
        if (length) {
            out = mempcpy(out, text, length);
            text += length;
        } else {
            *out++ = '\\';
            *out++ = 'x';
            text_hex(out, text++, 1);
            out += 2;
        }
    }
    return copy;
}

void text_time_now(char out[TEXT_TIME_SIZE])
{
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    REQUIRE(gmtime_r(&now.tv_sec, &parts));
    size_t length = strftime(out, TEXT_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    text_format(out + length, TEXT_TIME_SIZE - length, ".%03ldZ", now.tv_nsec / 1000000);
}

bool text_matches(const char *pattern, const char *text)
{
    size_t length = strcspn(pattern, "*");
    if (!pattern[length])
        return text_equal(pattern, text);
    if (strncmp(pattern, text, length) != 0)
        return false;
    const char *end = strchr(text, '\0');
    for (;;) {
        text += length;
        pattern += length + 1;
        length = strcspn(pattern, "*");
        if (!pattern[length])
            return text_ends(text, pattern);
        if (!(text = memmem(text, (size_t)(end - text), pattern, length)))
            return false;
    }
}

bool text_made_of(const char *text, const char *marks)
{
    for (const char *at = text; *at; at++)
        if (!isascii(*at) || (!isalnum(*at) && !strchr(marks, *at)))
            return false;
    return *text != '\0';
}
