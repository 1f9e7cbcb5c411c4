/* The lines of git's protocol, and the words in them. */
#include "proxy/inspect/protocols/git/git.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    MARKER_MAX = 2,
    LINE_MAX_LENGTH = 65520
};

enum parse git_peek_line(struct reader in, size_t *length)
{
    *length = 0;
    if (in.left < GIT_LENGTH_DIGITS)
        return PARSE_NEED_MORE;
    for (size_t i = 0; i < GIT_LENGTH_DIGITS; i++) {
        int digit = text_hex_digit(in.at[i]);
        if (digit < 0)
            return PARSE_MALFORMED;
        *length = *length << 4 | (size_t)digit;
    }
    if ((*length > MARKER_MAX && *length < GIT_LENGTH_DIGITS) || *length > LINE_MAX_LENGTH)
        return PARSE_MALFORMED;
    return in.left < *length ? PARSE_NEED_MORE : PARSE_DONE;
}

enum parse git_read_line(struct buffer *in, char **line)
{
    size_t length;
    text_replace(line, NULL);
    enum parse result = git_peek_line(reader_over(in->data, in->length), &length);
    if (result != PARSE_DONE)
        return result;
    if (length >= GIT_LENGTH_DIGITS) {
        *line = xstrndup((const char *)in->data + GIT_LENGTH_DIGITS, length - GIT_LENGTH_DIGITS);
        (*line)[strcspn(*line, "\n")] = '\0';
    }
    buffer_drop(in, *line ? length : GIT_LENGTH_DIGITS);
    return PARSE_DONE;
}

void git_write_line(struct buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = xformat_list(format, arguments);
    va_end(arguments);
    buffer_format(out, "%04zx%s\n", GIT_LENGTH_DIGITS + strlen(line) + 1, line);
}

size_t git_id_length(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return digits == GIT_SHA1_DIGITS || digits == GIT_SHA256_DIGITS ? digits : 0;
}

bool git_is_id(const char *text)
{
    return text && *text && !text[git_id_length(text)];
}

bool git_is_ref(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((uint8_t)*at <= ' ' || strchr("\x7f~^:?*[\\", *at))
            return false;
    return *text && strlen(text) <= GIT_REF_MAX && !strstr(text, "..") && !strstr(text, "//") &&
           !strstr(text, "/.") && !strstr(text, "@{");
}

int git_compare_ids(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}
