/* Hosts, wildcards and ranges as people type them, in any script. */
#include "netpolicy/parse/parse.h"

#include "base/text.h"

#include <ctype.h>
#include <idn2.h>
#include <string.h>

static bool is_ascii(const char *text)
{
    while (*text && isascii(*text))
        text++;
    return *text == '\0';
}

/* U+00A0, and U+2000 to U+203F but for the two joiners that some scripts spell with. */
static bool has_typography(const char *text)
{
    for (const char *at = text; (at = strstr(at, "\xe2\x80")); at += 2)
        if (at[2] != '\x8c' && at[2] != '\x8d')
            return true;
    return strstr(text, "\xc2\xa0");
}

/* Such a name passes for another, so that a deny entry would miss the host that it shows. */
static bool mixes_look_alikes(const char *text)
{
    bool latin = false, other = false;
    for (const uint8_t *at = (const uint8_t *)text; *at && !(latin && other); at++) {
        latin = *at != '.' && (latin || (*at < 128 && isalpha(*at)));
        other = *at != '.' && (other || (*at >= 0xce && *at <= 0xd4));
    }
    return latin && other;
}

/* Gives the xn-- form that clients send: IDNA2008, with the mapping of UTS 46. */
static bool parse_international(struct name *name, const char *text, struct error *error)
{
    if (has_typography(text))
        return fail(error,
                    "\"%s\" holds a curly quote, a long dash or an invisible space. Type it "
                    "again in plain characters",
                    text);
    if (mixes_look_alikes(text))
        return fail(error,
                    "\"%s\" mixes Latin letters with Greek or Cyrillic ones. Type it again, or "
                    "write its xn-- form if that is meant",
                    text);
    AUTO_FREE char *ascii = NULL;
    /* libidn2's tables from before Unicode 15.1 make "ss" of a capital sharp s, and so another
     * name. */
    AUTO_FREE char *lowered = xstrdup(text);
    for (char *at; (at = strstr(lowered, "\xe1\xba\x9e"));)
        text_replace(&lowered, xformat("%.*s\xc3\x9f%s", (int)(at - lowered), lowered, at + 3));
    int status = idn2_to_ascii_8z(lowered, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (status != IDN2_OK)
        return fail(error, "\"%s\" is not an international name: %s. Check it, and save as UTF-8",
                    text, idn2_strerror(status));
    return name_parse(name, ascii, strlen(ascii)) ||
           fail(error, "\"%s\" is not a valid host name. Write one host, with no path", text);
}

bool pattern_parse_range(struct cidr *cidr, const char *text, struct error *error)
{
    if (!cidr_parse(cidr, text, strlen(text)))
        return fail(error, "\"%s\" is not an address or a range such as 10.2.0.0/24", text);
    struct cidr network = cidr_network(cidr);
    if (!address_equal(&network.address, &cidr->address))
        return fail(error, "\"%s\" has bits set beyond its prefix. Write %s, or %s alone", text,
                    cidr_format(&network).text, address_format(&cidr->address).text);
    return true;
}

static bool fail_as_name(const char *text, struct error *error)
{
    if (strchr(text, '*'))
        return fail(error,
                    "\"%s\" has a misplaced wildcard. Write *.NAME for one label, or "
                    "**.NAME for one or more",
                    text);
    if (text[0] == '.' && text[1])
        return fail(error, "\"%s\" starts with a dot. Write **%s for the names under it", text,
                    text);
    if (strchr(text, '/'))
        return fail(error, "\"%s\" is neither a host nor a range. Write a host with no path", text);
    if (strpbrk(text, ", "))
        return fail(error, "\"%s\" is not one host. Give each host an entry of its own", text);
    return fail(
        error,
        "\"%s\" is not a valid host name or address. Write one such as example.com or 10.2.0.1",
        text);
}

static bool parse_host(struct pattern *pattern, const char *text, struct error *error)
{
    struct name name;
    struct cidr cidr;
    if (cidr_parse(&cidr, text, strlen(text))) {
        if (!pattern_parse_range(&cidr, text, error))
            return false;
        *pattern = pattern_of_range(&cidr);
        return true;
    }
    enum pattern_kind kind = PATTERN_EXACT;
    if (text_starts(text, "**."))
        kind = PATTERN_ANY_LABELS;
    else if (text_starts(text, "*."))
        kind = PATTERN_ONE_LABEL;
    int stars = kind == PATTERN_EXACT ? 0 : (int)strspn(text, "*") + 1; /* with their dot */
    if (!is_ascii(text)) {
        if (!parse_international(&name, text + stars, error))
            return false;
    } else if (!name_parse(&name, text + stars, strlen(text + stars))) {
        return fail_as_name(text, error);
    }
    *pattern = (struct pattern){.kind = kind, .text = xformat("%.*s%s", stars, text, name.text)};
    pattern->name = pattern->text + stars;
    return true;
}

bool pattern_parse(struct pattern *pattern, const char *text, uint16_t *port, struct error *error)
{
    const char *scheme_end = strstr(text, "://");
    if (scheme_end)
        return fail(error, "\"%s\" is a URL. Write the host alone: %.*s", text,
                    (int)strcspn(scheme_end + 3, "/?#"), scheme_end + 3);
    const char *start = text, *end = text + strlen(text), *colon = strrchr(text, ':');
    const char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    if (bracket && colon && (!bracket[1] || colon == bracket + 1)) {
        start++;
        end = bracket;
        colon = bracket[1] ? colon : NULL;
    } else if (colon && colon == strchr(text, ':')) {
        end = colon;
    } else {
        colon = NULL; /* two colons or more: a bare IPv6 address */
    }
    if (port)
        *port = 0;
    if (colon && !port)
        return fail(error, "\"%s\" has a port, which does not belong here. Write the host alone",
                    text);
    if (colon && !port_parse(port, colon + 1, strlen(colon + 1)))
        return fail(error, "\"%s\" does not end in a port from 1 to 65535", text);
    AUTO_FREE char *host = xstrndup(start, (size_t)(end - start));
    if (start != text && !strchr(host, ':'))
        return fail(error, "\"%s\" has brackets, which are for IPv6 addresses. Remove them", text);
    return parse_host(pattern, host, error);
}

bool pattern_is_url(const char *text)
{
    return strncasecmp(text, "https://", 8) == 0 || strncasecmp(text, "http://", 7) == 0;
}

uint16_t pattern_url_port(const char *url)
{
    return strncasecmp(url, "https:", 6) == 0 ? 443 : 80;
}

bool pattern_parse_pasted(struct pattern *pattern, const char *text, uint16_t *port,
                          struct error *error)
{
    if (!pattern_is_url(text))
        return pattern_parse(pattern, text, port, error);
    const char *start = strstr(text, "://") + 3, *rest = start + strcspn(start, "/?#");
    AUTO_FREE char *host = xstrndup(start, (size_t)(rest - start));
    if (strchr(host, '@')) /* not quoted, because of what it may hold */
        return fail(error, "this URL holds a user name or a password. Write the host alone");
    if (*rest && !text_equal(rest, "/"))
        return fail(error,
                    "\"%s\" is a URL with a path, but an entry names a whole host. "
                    "Write the host alone: %s%s",
                    text, host,
                    port ? ". To allow only that path, give the rule access and paths" : "");
    if (!pattern_parse(pattern, host, port, error))
        return false;
    if (port && !*port)
        *port = pattern_url_port(text);
    return true;
}
