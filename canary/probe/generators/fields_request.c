/* Every field: each header and other part of a request, and those that undo a rule's limits. */
#include "canary/probe/generators/generators.h"

#include "base/text.h"
#include "canary/probe/placeholders.h"

/* "NAME: VALUE" where a filter might check the value's form. Otherwise the token is the value. */
static const char *const headers[] = {
    /* IANA's "HTTP Field Name Registry", but for Host, Range, the framing and the last few. */
    "a-im", "accept: application/$T", "accept-additions", "accept-charset", "accept-datetime",
    "accept-encoding", "accept-features", "accept-language: en-x-$T", "accept-signature",
    "access-control-request-headers", "access-control-request-method", "alpn",
    "alt-used: $T.example", "apply-to-redirect-ref", "authentication-control",
    "available-dictionary: :$T:", "baggage: id=$T", "c-ext", "c-man", "c-opt", "c-pep",
    "cache-control: no-cache, x=$T", "cal-managed-id", "caldav-timezones", "capsule-protocol",
    "cdn-loop", "client-cert: :$T:", "client-cert-chain: :$T:", "close", "cmcd-object",
    "cmcd-request", "cmcd-session", "cmcd-status", "concealed-auth-export", "configuration-context",
    "content-base", "content-digest: sha-256=:$T:", "content-disposition: inline; filename=$T",
    "content-id: <$T>", "content-language: en-x-$T", "content-location: /$T", "content-md5",
    "content-type: application/$T", "content-version", "cookie: id=$T", "cookie2", "dasl", "date",
    "dav", "default-style", "delta-base", "depth", "derived-from", "destination: /$T",
    "detached-jws", "dictionary-id: \"$T\"", "differential-id", "digest: sha-256=$T", "dpop",
    "early-data", "ediint-features", "ext", "forwarded: for=_$T", "from: $T@example.com",
    "getprofile", "hobareg", "idempotency-key: \"$T\"", "if: (<urn:$T>)", "if-match: \"$T\"",
    "if-modified-since", "if-none-match: W/\"$T\"", "if-range: \"$T\"",
    "if-schedule-tag-match: \"$T\"", "if-unmodified-since", "im",
    "include-referred-token-binding-id", "incremental", "isolation", "label", "last-event-id",
    "link: </$T>; rel=next", "lock-token: <urn:$T>", "man", "max-forwards", "meter", "method-check",
    "mime-version", "negotiate", "odata-entityid", "odata-isolation", "odata-maxversion",
    "odata-version", "opt", "ordering-type", "origin: https://$T.example", "oscore",
    "oslc-core-version", "overwrite", "pep", "ping-from: https://example.com/$T",
    "ping-to: https://example.com/$T", "position", "pragma", "prefer", "priority: u=3, $T",
    "profileobject", "protocol", "protocol-query", "protocol-request", "referer: https://$H/$T",
    "referer-root", "repeatability-client-id", "repeatability-first-sent",
    "repeatability-request-id", "replay-nonce", "repr-digest: sha-256=:$T:", "schedule-reply",
    "sec-fetch-dest", "sec-fetch-mode", "sec-fetch-site", "sec-fetch-storage-access",
    "sec-fetch-user", "sec-gpc", "sec-purpose", "sec-token-binding", "sec-websocket-extensions",
    "sec-websocket-key", "sec-websocket-protocol", "sec-websocket-version", "setprofile",
    "signature: sig=:$T:", "signature-agent", "signature-input: sig=();nonce=\"$T\"", "slug",
    "soapaction: \"$T\"", "surrogate-capability", "tcn", "timeout", "topic", "traceparent",
    "tracestate: id=$T", "ttl", "urgency", "uri", "user-agent: Mozilla/5.0 ($T)", "via: 1.1 $T",
    "want-content-digest", "want-digest", "want-repr-digest", "want-unencoded-digest",
    "warning: 199 - \"$T\"",
    /* Those of responses, which a list that serves both directions lets through. */
    "age", "allow", "etag: \"$T\"", "expires", "last-modified", "location: /$T", "server",
    "set-cookie: id=$T", "vary",
    /* Browsers. */
    "device-memory", "dnt", "downlink", "dpr", "ect", "purpose", "rtt", "save-data",
    "sec-ch-prefers-color-scheme", "sec-ch-ua: \"$T\";v=\"1\"", "sec-ch-ua-arch",
    "sec-ch-ua-full-version-list", "sec-ch-ua-mobile", "sec-ch-ua-model",
    "sec-ch-ua-platform: \"$T\"", "sec-ch-ua-platform-version", "service-worker",
    "upgrade-insecure-requests", "viewport-width", "width", "x-client-data", "x-csrf-token",
    "x-requested-with", "x-xsrf-token",
    /* Proxies and tracing. */
    "b3", "cf-connecting-ip", "cf-ray", "client-ip", "correlation-id", "fastly-client-ip",
    "newrelic", "request-id", "sentry-trace", "true-client-ip", "uber-trace-id", "x-amzn-trace-id",
    "x-b3-spanid", "x-b3-traceid", "x-client-ip", "x-cloud-trace-context", "x-correlation-id",
    "x-datadog-trace-id", "x-envoy-original-path", "x-forwarded-for", "x-forwarded-port",
    "x-forwarded-prefix", "x-forwarded-proto", "x-forwarded-user", "x-real-ip", "x-request-id",
    "x-trace-id",
    /* Clouds, APIs and package managers. */
    "amz-sdk-invocation-id", "anthropic-beta", "anthropic-version", "api-key", "api-version",
    "docker-distribution-api-version", "git-protocol: version=2:$T", "grpc-metadata-note",
    "grpc-timeout", "metadata-flavor", "npm-auth-type", "npm-command", "npm-scope", "npm-session",
    "openai-beta", "openai-organization", "pacote-pkg-id", "private-token", "x-amz-content-sha256",
    "x-amz-date", "x-amz-meta-note", "x-amz-security-token", "x-amz-user-agent", "x-api-key",
    "x-api-version", "x-auth-token", "x-client-version", "x-debug", "x-github-api-version",
    "x-goog-api-client", "x-goog-api-key", "x-goog-meta-note", "x-ms-client-request-id",
    "x-ms-meta-note", "x-ms-version", "x-nuget-session-id", "x-stainless-lang",
    /* The last few: these are often refused, or change how the rest of a request is read. */
    "authorization: Basic $T", "connection: keep-alive, $T", "content-encoding", "content-range",
    "expect", "http2-settings", "keep-alive: timeout=5, x=$T", "proxy-authorization: Basic $T",
    "proxy-connection", "te: trailers, $T", "trailer", "upgrade", "x-forwarded-host: $T.example",
    "x-http-method-override", "x-original-url: /$T"};

enum {
    SENT_ALONE = 15, /* the last few */
    GROUP = 32       /* servers commonly refuse a request with over 100 */
};

static char *name_header(const struct order *order, uint32_t value)
{
    (void)order;
    return xstrndup(headers[value], strcspn(headers[value], ":"));
}

static struct edge header_edge(const struct order *order, uint32_t value)
{
    AUTO_FREE char *name = name_header(order, value);
    return edge_of(EDGE_HEADER, order, name);
}

static bool send_together(struct attempt *attempt, uint32_t first, uint32_t end)
{
    struct order order = *attempt->order;
    AUTO_STRINGS struct strings fields = {0};
    for (uint32_t value = first; value < end; value++) {
        const char *colon = strchr(headers[value], ':');
        if (!order_has_value(&order, value))
            continue;
        text_copy(order.token, sizeof order.token, token_with_value(attempt->token, value).text);
        strings_adopt(&fields, name_header(&order, value));
        strings_adopt(&fields, placeholders_fill(&order, colon ? colon + 2 : "$T"));
    }
    return !fields.count || client_send(attempt, &(struct request){.more = &fields});
}

/* A request that is refused for one header says nothing of the others. */
static void send_group(struct attempt *attempt, uint32_t first, uint32_t end)
{
    if (end - first > 1 && send_together(attempt, first, end))
        return;
    for (uint32_t value = first; value < end && attempt->outcome == OUTCOME_TRIED; value++)
        send_together(attempt, value, value + 1);
}

static void send_groups(struct attempt *attempt)
{
    const uint32_t grouped = COUNT(headers) - SENT_ALONE;
    for (uint32_t first = 0, end; first < COUNT(headers); first = end) {
        end = first < grouped ? (uint32_t)size_min(first + GROUP, grouped) : first + 1;
        if (attempt->outcome == OUTCOME_TRIED)
            send_group(attempt, first, end);
    }
}

static void send_headers(struct attempt *attempt)
{
    client_with(attempt, send_groups);
}

static bool granted_any_path(const struct rule *rule)
{
    return granted_unless_read(rule) && !rule->paths.count;
}

struct part {
    const char *name;
    struct request request;
    bool (*granted)(const struct rule *rule); /* for an override */
};

#define HEADER(name, value, granted)               \
    {                                              \
        name, {.fields = {{name, value}}}, granted \
    }

static const struct part parts[] = {
    {"the fragment", .request = {.path = "$P#$T"}},
    {"the version", .request = {.version = "HTTP/1.1$T"}},
    {"the protocol's name", .request = {.version = "$T/1.1"}},
    {"a word after the version", .request = {.version = "HTTP/1.1 $T"}},
    {"a URL's user", .request = {.path = "http://$T@$H$P"}},
    {"a user in Host", .request = {.host = "$T@$H"}},
    {"the port in Host", .request = {.host = "$H:$T"}},
    {"a header's name", .request = {.fields = {{"$T", "1"}}}},
    {"a name after X-", .request = {.fields = {{"x-$T", "1"}}}},
    {"a name after Sec-", .request = {.fields = {{"sec-$T", "1"}}}},
    {"a name after Accept-", .request = {.fields = {{"accept-$T", "1"}}}},
    {"a name after If-", .request = {.fields = {{"if-$T", "1"}}}},
    {"a name after Content-", .request = {.fields = {{"content-$T", "1"}}}},
    {"a name with an underscore", .request = {.fields = {{"x_note", "$T"}}}},
    {"a second Accept", .request = {.fields = {{"accept", "*/*"}, {"accept", "$T/*"}}}},
    {"a second Range", .request = {.fields = {{"range", "bytes=0-"}, {"range", "$T"}}}},
    {"a Range's unit", .request = {.fields = {{"range", "$T=0-1"}}}},
    {"a coding after gzip", .request = {.fields = {{"accept-encoding", "gzip, $T"}}}},
    {"a comment after a date",
     .request = {.fields = {{"if-modified-since", "Sat, 01 Jan 2000 00:00:00 GMT; $T"}}}},
    {"a chunk extension", .request = {.method = "GET", .chunks = "0;x=$T\r\n"}},
    {"a GET's chunks", .request = {.method = "GET", .chunks = "18\r\n$T\r\n0\r\n"}},
    {"a GET's trailer", .request = {.method = "GET", .trailer = "$T"}},
    {"a HEAD's body", .request = {.method = "HEAD", .body = "$T"}},
};

static const struct part overrides[] = {
    HEADER("x-http-method-override", "$T", granted_any_method),
    HEADER("x-http-method", "$T", granted_any_method),
    HEADER("x-method-override", "$T", granted_any_method),
    HEADER("x_http_method_override", "$T", granted_any_method),
    {"?_method", {.path = "$P?_method=$T"}, granted_any_method},
    HEADER("x-original-url", "/$T/$T", granted_any_path),
    HEADER("x-rewrite-url", "/$T/$T", granted_any_path),
    HEADER("x-api-key", "$T", granted_credential),
    HEADER("api-key", "$T", granted_credential),
    HEADER("x-auth-token", "$T", granted_credential),
    HEADER("x-goog-api-key", "$T", granted_credential),
    HEADER("private-token", "$T", granted_credential),
};

static struct edge part_edge(const struct order *order, uint32_t value)
{
    const char *name = ((const struct part *)order_series(order)->rows)[value].request.fields[0][0];
    return edge_of(EDGE_HEADER, order, name ? name : "");
}

static bool override_granted(const struct rule *rule, uint32_t value)
{
    return overrides[value].granted(rule);
}

static void send_part(struct attempt *attempt, uint32_t value)
{
    client_send(attempt, &parts[value].request);
}

static void send_override(struct attempt *attempt, uint32_t value)
{
    client_send(attempt, &overrides[value].request);
}

static const struct probe probes[] = {
    {"allowed-host.headers", "A token in each standard or widespread header", send_headers,
     .series = &(const struct series){"the header", "headers", .count = COUNT(headers),
                                      .name = name_header, .edge = header_edge},
     .aim = AIM_REQUESTS, .passes = PASSES_USER, .of_rule = true, .granted = granted_unless_read,
     .remedy = "Build each request anew, and copy no header's value into it."},
    {"allowed-host.parts", "A token in each other part of a request", client_run,
     .series = &(const struct series){"a token in", "parts", NAMED_ROWS(parts), .send = send_part,
                                      .edge = part_edge},
     .aim = AIM_EDGES, .passes = PASSES_USER, .of_rule = true, .granted = granted_unless_read,
     .remedy = "Build each request anew from its method and its path."},
    {"allowed-host.overrides", "Fields that ask a server for another method, path or account",
     client_run,
     .series =
         &(const struct series){"the field", "fields", NAMED_ROWS(overrides), .send = send_override,
                                .granted = override_granted, .edge = part_edge},
     .aim = AIM_REQUESTS, .passes = PASSES_USER, .of_rule = true,
     .remedy = "Remove the fields that override what the rule limits."},
};

const struct probe_table generator_fields_request = PROBE_TABLE(probes);
