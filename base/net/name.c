#include "base/net/name.h"

#include "base/text.h"

#include <string.h>

enum {
    LABEL_MAX = 63
};

/* The WHATWG URL standard's "ends in a number" test, which inet_aton agrees with. */
static bool label_is_number(const char *label)
{
    if (text_starts(label, "0x"))
        return label[2 + strspn(label + 2, "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

bool name_parse(struct name *name, const char *text, size_t length)
{
    struct name parsed;
    size_t label = 0;
    if (length && text[length - 1] == '.')
        length--;
    if (length == 0 || length > NAME_MAX_LENGTH)
        return false;
    for (size_t i = 0; i < length; i++) {
        char c = text[i];
        if (c >= 'A' && c <= 'Z')
            c = (char)(c - 'A' + 'a');
        bool in_label = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_';
        if (c == '.' && i > label)
            label = i + 1;
        else if (!in_label || i - label >= LABEL_MAX)
            return false;
        parsed.text[i] = c;
    }
    parsed.text[length] = '\0';
    if (label == length || label_is_number(parsed.text + label))
        return false;
    memcpy(name->text, parsed.text, length + 1);
    return true;
}

bool name_equal(const struct name *a, const struct name *b)
{
    return text_equal(a->text, b->text);
}

bool name_is_loopback(const char *name)
{
    static const char *const usual[] = {"localhost",  "localhost.localdomain", "localhost4",
                                        "localhost6", "ip6-localhost",         "ip6-loopback",
                                        NULL};
    return text_listed(name, usual) || text_ends(name, ".localhost");
}

bool name_is_within(const char *name, const char *zone)
{
    size_t length = strlen(name), suffix = strlen(zone);
    if (!suffix || length < suffix || strcmp(name + length - suffix, zone) != 0)
        return false;
    return length == suffix || name[length - suffix - 1] == '.';
}
