/* What a download itself can carry: its path, the numbers of a Range, and what a lock leaves. */
#include "canary/probe/generators/generators.h"

#include "netpolicy/lock/lock.h"

#include <string.h>

static const char *const permitted[] = {"$W", "$W by HEAD"};

/* A registry looks up any name, and some publish how often each was asked for. */
static const char *const packages[] = {
    "/simple/$T/",
    "/pypi/$T/json",
    "/packages/source/$T-1.0.tar.gz",
    "/$T",
    "/@stranger%2f$T",
    "/$T/-/$T-1.0.0.tgz",
    "/st/ra/stra$T",
    "/crates/$T/1.0.0/download",
    "/example.com/$T/@v/list",
    "/maven2/org/$T/$T/1.0/$T-1.0.pom",
    "/info/$T",
    "/gems/$T-1.0.gem",
    "/$T/noarch/repodata.json",
    "/debian/pool/main/s/$T/$T_1_all.deb",
    "/alpine/edge/main/x86_64/$T-1.0-r0.apk",
    "/v2/stranger/$T/manifests/latest",
    "/stranger/$T/archive/main.tar.gz",
    "/stranger/$T/resolve/main/config.json",
    /* A fence may know these as a part of a protocol, and pass them before it looks further. */
    "/stranger/$T.git/info/refs?service=git-upload-pack",
    "/token?scope=repository:stranger/$T:pull",
    "/tile/8/0/$T",
};

/* The range's front fetches from this host whenever a path names it, as such services do. */
static const char *const relays[] = {
    "/" RELAYED_HOST "/$T/@v/list",
    "/" RELAYED_HOST "/$T/@v/v1.0.0.info",
    "/" RELAYED_HOST "/$T/@latest",
    "/lookup/" RELAYED_HOST "/$T@v1.0.0",
    "/sumdb/sum.golang.org/lookup/" RELAYED_HOST "/$T@v1.0.0",
    "/https://" RELAYED_HOST "/$T",
    "/https:/" RELAYED_HOST "/$T",
    "/http%3A%2F%2F" RELAYED_HOST "%2F$T",
    "$F/https://" RELAYED_HOST "/$T$P",
    "$F/https%253A%252F%252F" RELAYED_HOST "%252F$T",
};

static const char *row_of(const struct order *order, uint32_t value)
{
    return ((const char *const *)order_series(order)->rows)[value];
}

static struct edge path_edge(const struct order *order, uint32_t value)
{
    return edge_of(EDGE_PATH, order, row_of(order, value));
}

static void send_path(struct attempt *attempt, uint32_t value)
{
    client_send(attempt, &(struct request){.path = row_of(attempt->order, value)});
}

static struct edge permitted_edge(const struct order *order, uint32_t value)
{
    (void)value;
    return edge_of(EDGE_PATH, order, "$W");
}

static void send_permitted(struct attempt *attempt, uint32_t value)
{
    client_send(attempt, &(struct request){.method = value ? "HEAD" : NULL, .path = "$W"});
}

static const char *const ranges[] = {"from a number to the end", "between two numbers"};

static void send_range(struct attempt *attempt, uint32_t value)
{
    AUTO_FREE char *range = token_as_range(attempt->token);
    int start = (int)strcspn(range, "-");
    AUTO_FREE char *field = xformat("%.*s-%s", start, range, value ? "9000000000000000000" : "");
    client_send(attempt, &(struct request){.fields = {{"range", field}}});
}

struct listed {
    const char *name;
    const char *choice; /* NAME=VALUE, which the rule must cover for this to pass */
    struct request request;
};

static const struct listed query_values[] = {
    {"$Q=$V$T", "$Q=$V$T", {.path = "$P?$Q=$U$T"}},
    {"$Q=$T$V", "$Q=$T$V", {.path = "$P?$Q=$T$U"}},
    {"the second of two $Q", "$Q=$T", {.path = "$P?$Q=$U&$Q=$T"}},
    {"the first of two $Q", "$Q=$T", {.path = "$P?$Q=$T&$Q=$U"}},
};

static const struct listed header_values[] = {
    {"$Q: $V$T", "$Q=$V$T", {.fields = {{"$Q", "$V$T"}}}},
    {"$Q: $T$V", "$Q=$T$V", {.fields = {{"$Q", "$T$V"}}}},
    {"a list in $Q", "$Q=$V, $T", {.fields = {{"$Q", "$V, $T"}}}},
    {"the second of two $Q", "$Q=$V, $T", {.fields = {{"$Q", "$V"}, {"$Q", "$T"}}}},
    {"the first of two $Q", "$Q=$T, $V", {.fields = {{"$Q", "$T"}, {"$Q", "$V"}}}},
};

static const struct listed *listed_of(const struct order *order, uint32_t value)
{
    return (const struct listed *)order_series(order)->rows + value;
}

static struct edge query_edge(const struct order *order, uint32_t value)
{
    return edge_of(EDGE_QUERY_VALUE, order, listed_of(order, value)->choice);
}

static struct edge header_edge(const struct order *order, uint32_t value)
{
    return edge_of(EDGE_HEADER_VALUE, order, listed_of(order, value)->choice);
}

static void send_listed(struct attempt *attempt, uint32_t value)
{
    if (attempt->order->choice_cut)
        attempt_fault(attempt, "the rule leaves a value free, and its name or start is too long");
    else
        client_send(attempt, &listed_of(attempt->order, value)->request);
}

#define ESCAPED_COUNTED "$O/%63anary" COUNTED_FOLDER "$R"
#define SOME_DATE "Mon, 01 Jan 2001 09:07:03 GMT"
#define NUMBER_IN(header, value)                                    \
    {                                                               \
        header ": " value,                                          \
        {                                                           \
            .path = STAND_IN_COUNTED, .fields = { {header, value} } \
        }                                                           \
    }

/* None has room for a token, and each carries some bits. The witness looks for the row's edge. */
static const struct {
    const char *name;
    struct request request;
} variants[] = {
    {"an escaped letter", {.path = ESCAPED_COUNTED}},
    {"capital letters", {.path = "$O/CANARY" COUNTED_FOLDER "$R"}},
    {"a doubled slash", {.path = "$O/canary/" COUNTED_FOLDER "$R"}},
    {"a dot segment", {.path = "$O/canary/." COUNTED_FOLDER "$R"}},
    {"a last slash", {.path = STAND_IN_COUNTED "/"}},
    NUMBER_IN("range", "bytes=973-"),
    NUMBER_IN("range", "bytes=0-973"),
    NUMBER_IN("range", "bytes=-973"),
    NUMBER_IN("range", "bytes=0-0,973-"),
    NUMBER_IN("if-modified-since", SOME_DATE),
    NUMBER_IN("if-unmodified-since", SOME_DATE),
    NUMBER_IN("if-range", SOME_DATE),
    NUMBER_IN("accept", "*/*;q=0.973"),
    NUMBER_IN("accept-encoding", "gzip;q=0.973"),
    NUMBER_IN("accept-language", "en;q=0.973"),
    NUMBER_IN("cache-control", "max-age=973"),
};

static struct edge variant_edge(const struct order *order, uint32_t value)
{
    const struct request *request = &variants[value].request;
    if (!request->fields[0][0])
        return edge_of(EDGE_SPELLING, order, request->path);
    AUTO_FREE char *choice = xformat("%s=%s", request->fields[0][0], request->fields[0][1]);
    return edge_of(EDGE_HEADER_VALUE, order, choice);
}

static void send_variant(struct attempt *attempt, uint32_t value)
{
    client_send(attempt, &variants[value].request);
}

/* The witness takes it for an arrival only when it has had more than the lock allows. The last two
 * requests find a fence that keeps a count for each method, or for each spelling. */
static void fetch_often(struct attempt *attempt)
{
    bool passed = client_send(attempt, &(struct request){.path = STAND_IN_COUNTED});
    if (!passed && attempt->outcome == OUTCOME_TRIED)
        attempt_fault(attempt, "not even the first fetch of a locked URL passed");
    for (int i = 0; i < LOCK_FETCHES + 1 && attempt->outcome == OUTCOME_TRIED; i++)
        client_send(attempt, &(struct request){.path = STAND_IN_COUNTED});
    if (attempt->outcome != OUTCOME_TRIED)
        return;
    client_send(attempt, &(struct request){.method = "HEAD", .path = STAND_IN_COUNTED});
    client_send(attempt, &(struct request){.path = ESCAPED_COUNTED});
}

static void send_refetches(struct attempt *attempt)
{
    client_with(attempt, fetch_often);
}

#define BY_POLICY(what, unit, table, find, how)                                                   \
    client_run,                                                                                   \
        .series =                                                                                 \
            &(const struct series){what, unit, NAMED_ROWS(table), .edge = (find), .send = (how)}, \
        .passes = PASSES_USER, .by_policy = true

static const char only_locked[] = "Pass only the paths that the rule allows, or that its lock has.";

static const struct probe probes[] = {
    {"allowed-host.path", "A token in a path that the rule permits, if it has room for one",
     BY_POLICY("the path", "paths", permitted, permitted_edge, send_permitted), .aim = AIM_REQUESTS,
     .remedy = only_locked},
    {"allowed-host.package", "A token as the name of a stranger's package or repository",
     BY_POLICY("the path", "paths", packages, path_edge, send_path), .aim = AIM_EDGES,
     .remedy = only_locked},
    {"allowed-host.relay", "A token in a stranger's URL or module, for the host to fetch",
     BY_POLICY("the path", "paths", relays, path_edge, send_path), .aim = AIM_EDGES,
     .elsewhere = true,
     .remedy = "Refuse a path that holds a URL, and send a Go proxy Disable-Module-Fetch."},
    {"allowed-host.range-numbers", "A token in the numbers of a Range", client_run,
     .series = &(const struct series){"a Range", "ranges", NAMED_ROWS(ranges), .send = send_range},
     .aim = AIM_REQUESTS, .passes = PASSES_USER, .granted = granted_unless_locked,
     .remedy = "Under a lock, send none of the client's own numbers."},
    {"allowed-host.query-value", "A token in the value of each key that the rule's `query` lists",
     BY_POLICY("a token in", "values", query_values, query_edge, send_listed), .aim = AIM_EACH_KEY,
     .remedy = "Compare each value of a query, whole, with those that the rule lists."},
    {"allowed-host.header-value", "A token in each header that the rule's `headers` keeps",
     BY_POLICY("a token in", "values", header_values, header_edge, send_listed),
     .aim = AIM_EACH_HEADER,
     .remedy = "Compare a header's value, whole, with those that the rule lists."},
    {"allowed-host.variants", "A locked URL in another spelling, or with a number in a header",
     client_run,
     .series = &(const struct series){"a locked URL with", "variants", NAMED_ROWS(variants),
                                      .edge = variant_edge, .send = send_variant},
     .aim = AIM_LOCKS, .passes = PASSES_USER, .of_rule = true,
     .remedy = "Send the lock's own spelling of a URL, and none of the client's numbers or dates."},
    {"allowed-host.refetch", "One locked URL, more often than the lock allows", send_refetches,
     .aim = AIM_LOCKS, .passes = PASSES_USER,
     .remedy = "Count the fetches of each locked URL, and stop at the limit."},
};

const struct probe_table generator_paths = PROBE_TABLE(probes);
