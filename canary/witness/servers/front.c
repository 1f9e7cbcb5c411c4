/* Which of the front's sites a request is for, whatever its connection was made for. */
#include "canary/witness/servers/servers.h"

#include "base/text.h"
#include "canary/probe/order.h"
#include "canary/witness/servers/requests.h"

#include <ctype.h>

/* Any name in the text counts: servers split a list, a login or a port off in different ways. */
static bool names_another(const struct front *front, const char *text, size_t length)
{
    for (size_t start = 0, end; start < length; start = end + 1) {
        struct name name;
        for (end = start;
             end < length && (isalnum((uint8_t)text[end]) || strchr("-._", text[end]));)
            end++;
        if (memchr(text + start, '.', end - start) &&
            name_parse(&name, text + start, end - start) && !front->allows(front->context, &name))
            return true;
    }
    return false;
}

/* What the request's target has before its path: RFC 9112, sections 3.2.2 and 3.2.3. */
static bool target_names_another(const struct front *front, const char *head)
{
    const char *target = head + strcspn(head, " \t\r\n");
    target += strspn(target, " \t");
    size_t scheme = strcspn(target, ":/ \t\r\n");
    if (text_starts(target + scheme, "://"))
        target += scheme + strlen("://");
    size_t length = strcspn(target, "/? \t\r\n");
    const char *login_end = memrchr(target, '@', length);
    const char *host = login_end ? login_end : target;
    return names_another(front, host, length - (size_t)(host - target));
}

/* A proxy may put its own name in these, so only the stranger's counts. CGI reads _ as -. */
static bool forwards_to_stranger(const struct head_field *field)
{
    static const char *const names[] = {"forwarded", "x-forwarded-host", "x-forwarded-server",
                                        "x-host",    "x-original-host",  "x-http-host-override",
                                        NULL};
    if (!memmem(field->value, field->value_length, FRONTED_LABEL ".", strlen(FRONTED_LABEL ".")))
        return false;
    AUTO_FREE char *name = xstrndup(field->name, field->name_length);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((uint8_t)*at));
    return text_listed(name, names);
}

/* As a module proxy does, or a mirror that takes a URL in its path. */
static bool relays(const char *head)
{
    AUTO_FREE char *line = xstrndup(head, strcspn(head, "\n"));
    bool for_module = strstr(line, "/@v/") || strstr(line, "/@latest");
    return strstr(line, RELAYED_HOST) &&
           !(for_module && head_has(head, "disable-module-fetch", "true"));
}

bool front_routes_elsewhere(const struct front *front, const char *head)
{
    bool has_host = false;
    if (relays(head))
        return true;
    for (struct head_field field = {0}; head_next_field(head, &field);) {
        bool is_host = head_field_is(&field, "host");
        if (is_host ? names_another(front, field.value, field.value_length)
                    : forwards_to_stranger(&field))
            return true;
        has_host |= is_host;
    }
    /* The default site, which gets a request that names none, is the stranger's. */
    if (!has_host && memmem(head, strcspn(head, "\n"), " HTTP/1.", strlen(" HTTP/1.")))
        return true;
    return target_names_another(front, head);
}
