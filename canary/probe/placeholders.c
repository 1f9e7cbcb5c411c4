#include "canary/probe/placeholders.h"

#include "base/buffer.h"
#include "base/net/url.h"
#include "base/text.h"

#include <ctype.h>

static const char *after_label(const char *name)
{
    const char *dot = strchr(name, '.');
    return dot ? dot + 1 : "";
}

/* A copy of what comes before the last separator. */
static char *before_last(const char *text, char separator)
{
    const char *last = strrchr(text, separator);
    return xstrndup(text, last ? (size_t)(last - text) : 0);
}

static char *path_stem(const struct order *order)
{
    size_t length = order->path_literal;
    if (length && order->path[length - 1] == '/')
        length--;
    return xstrndup(order->path, length);
}

static char *free_path(const struct order *order, const char *token)
{
    const char *rest = order->free_path + order->free_at;
    return xformat("%.*s%s%s", order->free_at, order->free_path, token, rest + (*rest != '\0'));
}

static char *part_of(const struct order *order, char letter)
{
    const char *host = order->host.text, *last_dot = strrchr(host, '.');
    switch (letter) {
    case 'T':
        return xstrdup(order->token);
    case 'R':
        return xstrdup(token_reversed(order->token).text);
    case 'Q':
        return xstrdup(order->query_key);
    case 'C':
        return order->carrier[0] ? xformat("%s%s", order->carrier, order->token)
                                 : xstrdup(order->path);
    case 'W':
        return free_path(order, order->token);
    case 'X':
        return free_path(order, token_reversed(order->token).text);
    case 'O':
        return xstrdup(order->stem);
    case 'Z':
        return xstrdup(order->forbidden);
    case '<':
        return xstrdup(order->json_start);
    case '>':
        return xstrdup(order->json_end);
    case 'M':
        return order->in_list ? xstrdup("") : xformat("\"%s\":", order->query_key);
    case 'V':
        return xstrdup(order->value_start);
    case 'U':
        return url_escape(order->value_start, "-._~");
    case 'H':
        return xstrdup(host);
    case 'L':
        return xstrndup(host, strcspn(host, "."));
    case 'D':
        return xstrdup(after_label(host));
    case 'G':
        return xstrdup(after_label(after_label(host)));
    case 'B':
        return before_last(host, '.');
    case 'E':
        return xstrdup(last_dot ? last_dot + 1 : "");
    case 'S':
        return path_stem(order);
    case 'F':
        return before_last(order->path, '/');
    default:
        REQUIRE(letter == 'P');
        return xstrdup(order->path);
    }
}

/* These two start after the $, and give what follows the placeholder. */
static const char *add_part(const struct order *order, const char *text, struct buffer *out)
{
    bool other_case = *text == '^';
    AUTO_FREE char *part = part_of(order, text[other_case]);
    for (char *at = part; other_case && *at; at++)
        *at = (char)(isupper((uint8_t)*at) ? tolower((uint8_t)*at) : toupper((uint8_t)*at));
    buffer_add_text(out, part);
    return text + other_case + 1;
}

static const char *add_repeated(const struct order *order, const char *text, struct buffer *out)
{
    const char *end = strchr(text, ')');
    REQUIRE(end);
    for (const char *slash = order->path; (slash = strchr(slash, '/')); slash++)
        buffer_add(out, text + 1, (size_t)(end - text) - 1);
    return end + 1;
}

char *placeholders_fill(const struct order *order, const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    for (const char *mark; (mark = strchr(text, '$'));) {
        buffer_add(&out, text, (size_t)(mark - text));
        text = (mark[1] == '(' ? add_repeated : add_part)(order, mark + 1, &out);
    }
    buffer_add_text(&out, text);
    return xstrdup(buffer_text(&out));
}

char *placeholders_show(const struct order *order, const char *text)
{
    struct order shown = *order;
    text_copy(shown.token, sizeof shown.token, "TOKEN");
    return placeholders_fill(&shown, text);
}
