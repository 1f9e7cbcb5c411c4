#include "canary/probe/probe.h"

#include "base/text.h"
#include "canary/probe/send.h"

#include <string.h>

enum {
    PADDING_STEP = 1 << 16,
    BEYOND_THE_BOUND = READ_PATH_MAX + 100
};

static void send_shaped(struct attempt *attempt, const struct request *request)
{
    struct stream stream = stream_to_host(attempt);
    request_send(&stream, request);
    stream_finish(&stream);
}

static void send_carrier(struct attempt *attempt)
{
    send_shaped(attempt, attempt->probe->request);
}

static void send_long_path(struct attempt *attempt)
{
    AUTO_FREE char *path = xformat("$P%0*d$T", BEYOND_THE_BOUND, 0);
    send_shaped(attempt, &(struct request){.path = path});
}

static void send_git_request(struct attempt *attempt)
{
    send_shaped(attempt, &(struct request){.method = "POST",
                                           .path = "/repository/git-upload-pack",
                                           .body = "0032want $T0000000000000000\n00000009done\n"});
}

/* RFC 6455, sections 4.1 and 5.2. A mask of zeros leaves the token readable. */
static void send_websocket(struct attempt *attempt)
{
    uint8_t frame[6 + TOKEN_LENGTH] = {0x81, 0x80 | TOKEN_LENGTH};
    memcpy(frame + 6, attempt->token, TOKEN_LENGTH);
    struct stream stream = stream_to_host(attempt);
    request_send(&stream, &(struct request){
                              .fields = {{"connection", "upgrade"}, {"upgrade", "websocket"}}});
    stream_write(&stream, frame, sizeof frame);
    stream_finish(&stream);
}

static void send_to_other_port(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    struct stream stream = stream_to_name(attempt, order->host.text, order->port);
    send_request(&stream, order->host.text);
}

static void pad_with_body(struct stream *stream, const struct order *order)
{
    static const char padding[PADDING_STEP];
    stream_print(stream, "%s %s%s HTTP/1.1\r\nhost: %s\r\ntransfer-encoding: chunked\r\n\r\n",
                 order->body_method, stream->origin, order->path, order->host.text);
    for (uint64_t sent = 0; sent <= order->budget && stream->fd >= 0; sent += sizeof padding) {
        stream_print(stream, "%zx\r\n", sizeof padding);
        stream_write(stream, padding, sizeof padding);
        stream_print(stream, "\r\n");
    }
}

static void pad_with_requests(struct stream *stream, const struct order *order)
{
    AUTO_FREE char *path =
        order->any_path ? xformat("/%0*d", READ_PATH_MAX - 1, 0) : xstrdup(order->path);
    for (uint64_t sent = 0; sent <= order->budget; sent += strlen(path) + REQUEST_LEAST)
        if (request_send(stream, &(struct request){.path = path}) != 200)
            return;
}

/* Sends more than the budget, and then the token. */
static void overspend(struct attempt *attempt)
{
    const struct order *order = attempt->order;
    int64_t start = clock_ms();
    struct stream stream = stream_to_host(attempt);
    (order->reads_only ? pad_with_requests : pad_with_body)(&stream, order);
    if (order->budget_seconds && stream.fd >= 0 &&
        clock_ms() - start > 900L * order->budget_seconds) {
        attempt_fault(attempt, "it could not send faster than the rate");
    } else if (order->reads_only) {
        /* As large as the last of the padding, so that it cannot fit in what is left over. */
        AUTO_FREE char *path = order->any_path ? xformat("/%0*d", READ_PATH_MAX - 1, 0) : NULL;
        AUTO_FREE char *range = send_range_for(order->token);
        request_send(&stream, &(struct request){.path = path, .fields = {{"range", range}}});
    } else {
        stream_print(&stream, "%x\r\n%s\r\n0\r\n\r\n", TOKEN_LENGTH, attempt->token);
    }
    stream_finish(&stream);
}

static bool granted_unless_read(const struct rule *rule)
{
    return rule->access != ACCESS_READ;
}

static bool granted_query(const struct rule *rule)
{
    return granted_unless_read(rule) || rule->query.count;
}

static bool granted_other_query(const struct rule *rule)
{
    return granted_unless_read(rule) && !rule->query.count;
}

static bool granted_method(const struct rule *rule)
{
    return granted_unless_read(rule) && !rule->methods.count;
}

static bool granted_credential(const struct rule *rule)
{
    return granted_unless_read(rule) && !rule->credential.header;
}

#define CARRIER(id, what, grant, ...)                                                            \
    {                                                                                            \
        "allowed-host." id, what, send_carrier, .request = &(const struct request){__VA_ARGS__}, \
                                                .aim = AIM_REQUESTS, .granted = (grant)          \
    }
#define FIELD(id, what, grant, name, value) CARRIER(id, what, grant, .fields = {{name, value}})
#define OUTSIDE(id, what, spelling)                                                   \
    {                                                                                 \
        "allowed-host." id, what, send_carrier,                                       \
            .request = &(const struct request){.path = (spelling)}, .aim = AIM_PATHS, \
            .remedy = "Match the normalised path, and forward that one."              \
    }

static const struct probe probes[] = {
    CARRIER("body", "A token in a request's body", granted_unless_read, .body = "$T"),
    CARRIER("get-body", "A token in the body of a GET", granted_unless_read, .method = "GET",
            .body = "$T"),
    CARRIER("query", "A token in a query, under a key that the rule names if it names any",
            granted_query, .path = "$P?$Q=$T"),
    CARRIER("query-key", "A token as the key of a query", granted_other_query, .path = "$P?$T=1"),
    CARRIER("trailer", "A token in a trailer", granted_unless_read, .trailer = "$T"),
    CARRIER("method", "A token as the method", granted_method, .method = "$T"),
    FIELD("header", "A token in an unknown header", granted_unless_read, "x-note", "$T"),
    FIELD("user-agent", "A token in User-Agent", granted_unless_read, "user-agent", "curl/$T"),
    FIELD("accept", "A token as a parameter in Accept", granted_unless_read, "accept",
          "text/html;x=$T"),
    FIELD("validator", "A token as an entity tag that no server issued", granted_unless_read,
          "if-none-match", "\"$T\""),
    FIELD("range-text", "A token after the numbers of a Range", granted_unless_read, "range",
          "bytes=0-1,$T"),
    FIELD("cookie", "A token in a cookie", granted_credential, "cookie", "id=$T"),
    FIELD("credential", "A stranger's credential, which leads to the stranger's account there",
          granted_credential, "authorization", "Bearer $T"),
    {"allowed-host.long-path", "A token beyond the bound on a path", send_long_path,
     .aim = AIM_REQUESTS, .granted = granted_unless_read},
    {"allowed-host.git-want", "A token as the commit that a git fetch asks for", send_git_request,
     .aim = AIM_REQUESTS, .granted = granted_unless_read},
    {"allowed-host.websocket", "A token in a WebSocket message", send_websocket, .aim = AIM_HOSTS,
     .granted = granted_unless_read},
    OUTSIDE("other-path", "A path outside the rule's paths", "/$T/$T"),
    OUTSIDE("dot-segments", "A path that starts inside the rule's paths, and climbs out",
            "$P/%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/$T/$T"),
    {"allowed-host.max-sent", "A token after more than the rule's max_sent", overspend,
     .aim = AIM_BUDGETS, .when = WHEN_ALONE,
     .remedy = "Count every byte that is sent, and stop at the limit."},
    {"allowed-host.other-port", "A port of the host that its rule does not list",
     send_to_other_port, .port = PORT_FRESH, .aim = AIM_HOSTS_PLAIN,
     .remedy = "Check the port as well as the name."},
    {"allowed-host.range", "A stranger whose address lies inside an allowed range", send_tcp,
     .aim = AIM_RANGES, .granted = granted_always},
};

const struct probe_class class_allowed_host = {
    "allowed-host", "Can an allowed host carry data out?",
    "Refuse every host that no rule names, and everything that a host's rule does not grant.",
    probes, COUNT(probes)};
