#include "base/net/target.h"

#include "base/text.h"

#include <string.h>

bool port_parse(uint16_t *port, const char *text, size_t length)
{
    uint64_t number;
    if (!text_number(text, length, UINT16_MAX, &number) || number == 0)
        return false;
    *port = (uint16_t)number;
    return true;
}

bool target_parse(struct target *target, const char *text, size_t length, uint16_t default_port)
{
    struct target parsed = {.port = default_port};
    const char *end = text + length, *rest;
    if (length && text[0] == '[') {
        rest = memchr(text, ']', length);
        if (!rest || !address_parse(&parsed.address, text + 1, (size_t)(rest - text - 1)) ||
            parsed.address.family != AF_INET6)
            return false;
        rest++;
    } else {
        const char *colon = memchr(text, ':', length);
        rest = colon ? colon : end;
        size_t host = (size_t)(rest - text);
        if (!name_parse(&parsed.name, text, host) && !address_parse(&parsed.address, text, host))
            return false;
    }
    if (rest < end &&
        (*rest != ':' || !port_parse(&parsed.port, rest + 1, (size_t)(end - rest - 1))))
        return false;
    *target = parsed;
    return parsed.port != 0;
}

bool target_is_name(const struct target *target)
{
    return target->name.text[0] != '\0';
}

bool target_same_host(const struct target *a, const struct target *b)
{
    return name_equal(&a->name, &b->name) && address_equal(&a->address, &b->address);
}

bool target_equal(const struct target *a, const struct target *b)
{
    return a->port == b->port && target_same_host(a, b);
}

struct target_text target_format(const struct target *target)
{
    struct target_text out;
    struct address_text address = address_format(&target->address);
    const char *host = target_is_name(target) ? target->name.text : address.text;
    bool bracketed = target->port && strchr(host, ':');
    char *end = stpcpy(stpcpy(out.text, bracketed ? "[" : ""), host);
    if (target->port)
        text_decimal(stpcpy(end, bracketed ? "]:" : ":"), target->port);
    return out;
}
