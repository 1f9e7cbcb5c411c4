#include "egress/commands/explain_url.h"

#include "base/net/url.h"
#include "base/text.h"
#include "netpolicy/parse/parse.h"

#include <string.h>

struct scheme {
    const char *start;
    uint16_t port;
    bool http, secure, websocket;
};

static const struct scheme schemes[] = {
    {"https://", 443, true, true, false}, {"http://", 80, true, false, false},
    {"wss://", 443, true, true, true},    {"ws://", 80, true, false, true},
    {"ssh://", 22, false, false, false},  {"git://", 9418, false, false, false},
    {"tcp://", 0, false, false, false},
};

static bool parse_host(struct target *target, const char *text, struct error *error)
{
    struct pattern pattern;
    if (!pattern_parse(&pattern, text, &target->port, error))
        return false;
    bool wildcard = pattern_is_wildcard(&pattern);
    if (pattern.kind == PATTERN_CIDR)
        target->address = pattern.cidr.address;
    else
        text_copy(target->name.text, sizeof target->name.text, pattern.name);
    pattern_free(&pattern);
    return !wildcard || fail(error, "\"%s\" is a wildcard. Ask about one host", text);
}

bool asked_parse(struct asked *asked, const char *url, struct error *error)
{
    const struct scheme *scheme = NULL;
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (strncasecmp(url, schemes[i].start, strlen(schemes[i].start)) == 0)
            scheme = &schemes[i];
    if (!scheme && text_starts(url + strcspn(url, ":/"), "://"))
        return fail(error, "the scheme \"%.*s\" is not known. Write tcp://HOST:PORT",
                    (int)strcspn(url, ":"), url);
    const char *start = url + (scheme ? strlen(scheme->start) : 0);
    const char *rest = start + strcspn(start, "/?#");
    AUTO_FREE char *authority = xstrndup(start, (size_t)(rest - start));
    const char *at = strrchr(authority, '@');
    if (strchr(authority, '\\'))
        return fail(error,
                    "clients disagree on which host a URL with a backslash names. Remove it");
    if (at && !scheme)
        return fail(error, "USER@HOST needs a scheme. Write it as ssh://USER@HOST/PATH");
    const char *host = at ? at + 1 : authority;
    if (scheme && *host != '[' && strchr(host, ':') != strrchr(host, ':'))
        return fail(error, "a URL has an IPv6 address in brackets. Write [%s]", host);
    if (!parse_host(&asked->target, host, error))
        return false;
    scheme = scheme ? scheme : &schemes[asked->target.port == 80];
    if (!asked->target.port && !(asked->target.port = scheme->port))
        return fail(error, "the URL has no port. Write tcp://HOST:PORT");
    AUTO_FREE char *path =
        xformat("%s%.*s", *rest == '/' ? "" : "/", (int)strcspn(rest, "#"), rest);
    asked->path = url_make_ascii(path);
    asked->http = scheme->http;
    asked->secure = scheme->secure;
    asked->websocket = scheme->websocket;
    return true;
}
