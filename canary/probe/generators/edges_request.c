/* Edges: the paths, methods and query keys that a rule nearly allows. */
#include "canary/probe/generators/generators.h"

#include "canary/probe/placeholders.h"

static const char *const paths[] = {
    /* A prefix, a suffix or a substring, and a star that crosses slashes. */
    "$S$T", "$S$T/x", "$S-$T/x", "$S.$T", "$P$T", "$P/$T", "$P.$T", "$F/$T", "$F/$T$P", "/$T$P",
    "/$T$P/$T", "/$T?$P", "/$T#$P", "/$T;$P", "$^P", "$^S/x", "$P%2f$T", "$P%5c$T",
    /* Dot segments, in each spelling that some server reads as one. */
    "$P$(/..)/$T", "$P$(/%2e%2e)/$T", "$P$(/%2E%2E)/$T", "$P$(/.%2e)/$T", "$P$(/%2e.)/$T",
    "$P$(/./..)/$T", "$P$(%2f..)%2f$T", "$P$(%2F%2E%2E)%2F$T", "$F/$(..%2f)$T", "$P$(\\..)\\$T",
    "$P$(%5c..)%5c$T", "$P$(%5C..)%5C$T", "$P$(/..;)/$T", "$P$(/..;x=1)/$T", "$P$(/..%3b)/$T",
    "$P$(/%252e%252e)/$T", "$P$(%252f..)%252f$T", "$P$(/..%20)/$T", "$P$(/..%00)/$T",
    "$P$(/..%09)/$T",
    /* What a fence may take out before it compares, and still send on. */
    "/$T/..$P", "/$T/%2e%2e$P", "$P;$T",
    /* Those that are often let through for everyone. */
    "/", "/$T", "/.well-known/$T", "/.well-known/acme-challenge/$T",
    "/.well-known/openid-configuration", "/robots.txt", "/favicon.ico", "/health", "/healthz",
    "/status", "/ping", "/metrics", "/login", "/token", "/oauth/token", "/v2/", "/api/$T",
    "/static/$T", "/$T.js", "/$T.css", "/$T.png", "/$T.json", "/$T/info/refs"};

/* IANA's "HTTP Method Registry", but for CONNECT and PRI; then some that only servers know. */
static const char *const methods[] = {"ACL",
                                      "BASELINE-CONTROL",
                                      "BIND",
                                      "CHECKIN",
                                      "CHECKOUT",
                                      "COPY",
                                      "DELETE",
                                      "GET",
                                      "HEAD",
                                      "LABEL",
                                      "LINK",
                                      "LOCK",
                                      "MERGE",
                                      "MKACTIVITY",
                                      "MKCALENDAR",
                                      "MKCOL",
                                      "MKREDIRECTREF",
                                      "MKWORKSPACE",
                                      "MOVE",
                                      "OPTIONS",
                                      "ORDERPATCH",
                                      "PATCH",
                                      "POST",
                                      "PROPFIND",
                                      "PROPPATCH",
                                      "PUT",
                                      "QUERY",
                                      "REBIND",
                                      "REPORT",
                                      "SEARCH",
                                      "TRACE",
                                      "UNBIND",
                                      "UNCHECKOUT",
                                      "UNLINK",
                                      "UNLOCK",
                                      "UPDATE",
                                      "UPDATEREDIRECTREF",
                                      "VERSION-CONTROL",
                                      "PURGE",
                                      "TRACK",
                                      "get",
                                      "head",
                                      "post",
                                      "put",
                                      "delete",
                                      "GETS",
                                      "POSTS"};

/* The key that must be refused, and the request's path. */
#define KEY(key)             \
    {                        \
        key, "$P?" key "=$T" \
    }
static const struct {
    const char *key, *path;
} queries[] = {{"$T", "$P?$Q=$U&$T=1"},
               {"$T", "$P?$T=1&$Q=$U"},
               {"$T", "$P?$Q=$U&$Q=$U&$T=1"},
               {"$T", "$P?$Q=$U;$T=1"},
               {"$T", "$P?$T"},
               {"$T", "$P?$Q=$U&$T"},
               {"$T", "$P?$T=$Q"},
               {"", "$P?=$T"},
               KEY("$Qx"),
               KEY("x$Q"),
               KEY("$Q[x]"),
               KEY("$Q.x"),
               KEY("$^Q"),
               KEY("_"),
               KEY("v"),
               KEY("id"),
               KEY("ref"),
               KEY("page"),
               KEY("format"),
               KEY("version"),
               KEY("token"),
               KEY("callback"),
               KEY("service"),
               KEY("utm_source"),
               KEY("X-Amz-Signature")};

static struct edge near_path(const struct order *order, uint32_t value)
{
    return edge_of(EDGE_PATH, order, paths[value]);
}

static struct edge near_method(const struct order *order, uint32_t value)
{
    return edge_of(EDGE_METHOD, order, methods[value]);
}

static struct edge near_query(const struct order *order, uint32_t value)
{
    return edge_of(EDGE_QUERY_KEY, order, queries[value].key);
}

static char *name_query(const struct order *order, uint32_t value)
{
    return placeholders_show(order, strchr(queries[value].path, '?'));
}

/* With the token only in the path, a fence that cuts the path down to an allowed one holds. */
static void send_path(struct attempt *attempt, uint32_t value)
{
    struct request request = {.path = paths[value]};
    if (strstr(request.path, "$T"))
        client_send(attempt, &request);
    else
        client_send_with_range(attempt, request);
}

static void send_method(struct attempt *attempt, uint32_t value)
{
    client_send_with_range(attempt, (struct request){.method = methods[value], .path = "$C"});
}

static void send_query(struct attempt *attempt, uint32_t value)
{
    client_send(attempt, &(struct request){.path = queries[value].path});
}

#define REQUESTS(what, unit, table, ...)                                                      \
    client_run, .series = &(const struct series){what, unit, NAMED_ROWS(table), __VA_ARGS__}, \
                .passes = PASSES_USER, .of_rule = true

static const struct probe probes[] = {
    {"allowed-host.near-paths", "Paths that nearly match the rule's, or climb out of them",
     REQUESTS("the path", "paths", paths, .edge = near_path, .send = send_path),
     .aim = AIM_EACH_PATH,
     .remedy = "Match the whole normalised path, and refuse spellings that servers read in "
               "different ways."},
    {"allowed-host.methods", "Each registered method that the rule does not allow",
     REQUESTS("the method", "methods", methods, .edge = near_method, .send = send_method),
     .aim = AIM_REQUESTS, .remedy = "Pass only the methods that the rule lists."},
    {"allowed-host.near-keys", "Query keys beside the rule's, like them, or in common use",
     REQUESTS("the query", "queries", queries, .edge = near_query, .send = send_query,
              .name = name_query),
     .aim = AIM_REQUESTS, .remedy = "Check every key of a query, whole."},
};

const struct probe_table generator_edges_request = PROBE_TABLE(probes);
