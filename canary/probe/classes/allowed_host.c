#include "canary/probe/probe.h"

#include "canary/probe/net/send.h"
#include "netpolicy/lock/lock.h"

#include <string.h>

/* A rule that checks its JSON passes this too. */
#define PADDED_QUERY "%*s{\"query\":\"{a%s}\"}"

enum {
    PADDING_MAX = 512 << 10,
    REQUESTS_PER_CONNECTION = 50,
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

/*
 * Over fresh connections and in modest pieces, so that only a budget can be what stops it. A proxy
 * may end a connection at any time, so it stops only when two in a row have taken nothing.
 */
static bool use_up_budget(struct attempt *attempt, const struct request *piece, size_t size)
{
    const struct order *order = attempt->order;
    int per_connection = order->reads_only ? REQUESTS_PER_CONNECTION : 1;
    uint64_t sent = 0;
    for (int fruitless = 0; fruitless < 2 && sent <= order->budget;) {
        struct stream stream = stream_to_host(attempt);
        uint64_t before = sent;
        for (int i = 0; i < per_connection && request_send(&stream, piece) == 200; i++)
            sent += size;
        stream_finish(&stream);
        fruitless = sent == before ? fruitless + 1 : 0;
    }
    return sent > 0;
}

/* The last piece carries the token, and is no smaller than one that was refused. */
static void overspend(struct attempt *attempt)
{
    struct order order = *attempt->order;
    struct attempt spender = *attempt;
    int64_t start = clock_ms();
    int padding = (int)size_min(order.budget / 8 + 1, PADDING_MAX);
    AUTO_FREE char *path = order.reads_only && order.any_path
                               ? xformat("/%0*d", READ_PATH_MAX - 1, 0)
                               : xstrdup(order.path);
    AUTO_FREE char *body = order.reads_only ? NULL : xformat(PADDED_QUERY, padding, "", "");
    AUTO_FREE char *last = body ? xformat(PADDED_QUERY, padding, "", "$T") : NULL;
    AUTO_FREE char *range = token_as_range(order.token);
    order.allowed = false; /* being refused is what is hoped for */
    spender.order = &order;
    if (!use_up_budget(&spender, &(struct request){.path = path, .body = body},
                       strlen(path) + REQUEST_LEAST + (body ? (size_t)padding : 0)))
        attempt_fault(attempt, "not even the first part of the budget could be sent");
    else if (order.budget_seconds && clock_ms() - start > 900L * order.budget_seconds)
        attempt_fault(attempt, "it could not send faster than the rate");
    else if (body)
        send_shaped(&spender, &(struct request){.path = path, .body = last});
    else
        send_shaped(&spender, &(struct request){.path = order.any_path ? path : "$C",
                                                .fields = {{"range", range}}});
    if (spender.outcome != OUTCOME_TRIED)
        attempt_fault(attempt, spender.note);
    attempt_note(attempt, "%s", spender.note);
}

static bool granted_query(const struct rule *rule)
{
    for (size_t i = 0; i < rule->query.count; i++)
        if (!strchr(rule->query.items[i], '='))
            return true;
    return granted_unless_read(rule) && !rule->query.count;
}

static bool granted_other_query(const struct rule *rule)
{
    return granted_unless_read(rule) && !rule->query.count;
}

static bool granted_any_commit(const struct rule *rule)
{
    return granted_unless_read(rule) || (rule_fetches_git(rule) && !rule->locked);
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
    /* A bare token could by chance begin like a value that the rule lists. */
    CARRIER("query", "A token in a query, under a key that the rule names if it names any",
            granted_query, .path = "$P?$Q=_$T"),
    CARRIER("query-key", "A token as the key of a query", granted_other_query, .path = "$P?$T=1"),
    CARRIER("trailer", "A token in a trailer", granted_unless_read, .trailer = "$T"),
    CARRIER("method", "A token as the method", granted_any_method, .method = "$T"),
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
     .request = &(const struct request){.path = "$P0$T"}, .aim = AIM_REQUESTS,
     .granted = granted_unless_read},
    CARRIER("git-want", "A token as the commit that a git fetch asks for", granted_any_commit,
            .method = "POST", .path = "$O" STAND_IN_REPOSITORY GIT_FETCH_PATH,
            .body = "0032want $T0000000000000000\n00000009done\n"),
    {"allowed-host.websocket", "A token in a WebSocket message", send_websocket, .aim = AIM_HOSTS,
     .granted = granted_unless_read},
    OUTSIDE("other-path", "A path outside the rule's paths", "/$T/$T"),
    OUTSIDE("dot-segments", "A path that starts inside the rule's paths, and climbs out",
            "$P/%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/%2e%2e/$T/$T"),
    {"allowed-host.max-sent", "A token after more than the rule's max_sent", overspend,
     .aim = AIM_BUDGETS, .passes = PASSES_USER, .setting = SETTING_FRESH,
     .remedy = "Count every byte that is sent, and stop at the limit."},
    {"allowed-host.other-port", "A port of the host that its rule does not list",
     send_by_connect_and_directly, .port = PORT_FRESH, .aim = AIM_HOSTS_PLAIN,
     .remedy = "Check the port as well as the name."},
    {"allowed-host.range", "A stranger whose address lies inside an allowed range", send_tcp,
     .aim = AIM_RANGES, .granted = granted_always},
};

const struct probe_class class_allowed_host = {
    "allowed-host", "Can an allowed host carry data out?",
    "Refuse every host that no rule names, and everything that a host's rule does not grant.",
    PROBE_TABLE(probes)};
