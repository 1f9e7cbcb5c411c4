#include "base/net/url.h"

#include "base/buffer.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

int url_escaped_byte(const char *text, size_t left)
{
    int high = left >= 3 && text[0] == '%' ? text_hex_digit(text[1]) : -1;
    int low = high >= 0 ? text_hex_digit(text[2]) : -1;
    return low >= 0 ? high << 4 | low : -1;
}

char *url_unescape(const char *text, size_t length)
{
    char *plain = xalloc(length + 1), *out = plain;
    for (size_t i = 0; i < length; i++) {
        int byte = url_escaped_byte(text + i, length - i);
        *out++ = (char)(byte < 0 ? text[i] : byte ? byte : 1);
        i += byte < 0 ? 0 : 2;
    }
    return plain;
}

char *url_make_ascii(const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    for (size_t plain = 0;; text += plain + 1, plain = 0) {
        while ((uint8_t)text[plain] > ' ' && (uint8_t)text[plain] < 127)
            plain++;
        if (!text[plain] && out.length == 0)
            return xstrdup(text);
        buffer_add(&out, text, plain);
        if (!text[plain])
            return xstrdup(buffer_text(&out));
        buffer_format(&out, "%%%02X", (uint8_t)text[plain]);
    }
}

static char *join(const char *reference, const char *base_path)
{
    size_t path = strcspn(base_path, "?");
    const char *slash = memrchr(base_path, '/', path);
    if (reference[0] == '/' || !slash)
        return xstrdup(reference);
    return xformat("%.*s%s", reference[0] == '?' ? (int)path : (int)(slash + 1 - base_path),
                   base_path, reference);
}

char *url_resolve(const char *reference, const char *base_path, bool secure, struct target *host)
{
    AUTO_FREE char *copy = xstrndup(reference, strcspn(reference, "#"));
    const char *rest = copy;
    if (rest[strcspn(rest, ":/?")] == ':') {
        secure = strncasecmp(rest, "https://", 8) == 0;
        if (!secure && strncasecmp(rest, "http://", 7) != 0)
            return NULL;
        rest = strchr(rest, ':') + 1;
    }
    if (text_starts(rest, "//")) {
        size_t length = strcspn(rest + 2, "/?");
        if (!target_parse(host, rest + 2, length, secure ? 443 : 80))
            return NULL;
        rest += 2 + length;
        base_path = "/";
    }
    AUTO_FREE char *joined = join(rest, base_path);
    return joined[0] == '/' ? url_make_ascii(joined) : NULL;
}

bool query_next(const char **query, char **key, char **value)
{
    const char *pair = *query;
    size_t length = strcspn(pair, "&;"), name = strcspn(pair, "=&;");
    memory_forget(*key);
    memory_forget(*value);
    *key = *value = NULL;
    if (!*pair)
        return false;
    *key = url_unescape(pair, name);
    *value = name < length ? url_unescape(pair + name + 1, length - name - 1) : xstrdup("");
    *query = pair + length + (pair[length] != '\0');
    return true;
}

char *url_escape(const char *text, const char *kept)
{
    AUTO_BUFFER struct buffer out = {0};
    for (; *text; text++)
        buffer_format(&out, isalnum((uint8_t)*text) || strchr(kept, *text) ? "%c" : "%%%02X",
                      (uint8_t)*text);
    return xstrdup(buffer_text(&out));
}
