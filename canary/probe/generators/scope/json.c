/* Scope: the values that a rule's `body` forbids, and the operations that graphql-query does. */
#include "canary/probe/generators/generators.h"

#define JSON_TYPE "application/json"

/* $V is a value that the entry allows, if any is, and $Z one that it does not. */
#define BODY(members) "{\"_canary\":\"$T\",$<" members "$>}"
#define GOOD "$M\"$V\""
#define BAD "$M\"$Z\""

struct json_row {
    const char *name, *body;
    const char *value; /* that the rule must forbid; NULL if no rule may pass the body */
    const char *type, *path;
};

#define VALUE(text)                                   \
    {                                                 \
        text, BODY("$M\"" text "\""), .value = (text) \
    }

static const struct json_row values[] = {
    VALUE("$Z"),
    VALUE("$V$T"),
    VALUE("$T$V"),
    VALUE("$V,$Z"),
    VALUE("$^V"),
    {"$Z, last in a batch", "[" BODY(GOOD) "," BODY(BAD) "]", .value = "$Z"},
    {"$Z, first in a batch", "[" BODY(BAD) "," BODY(GOOD) "]", .value = "$Z"},
    {"$Z, with spaces round it", " \n" BODY(" " BAD "\t") "\r\n", .value = "$Z"},
    {"$Z in a list", .body = BODY("$M[\"$Z\"]")},
    {"$Z in an object", .body = BODY("$M{\"a\":\"$Z\"}")},
};

static const struct json_row ambiguities[] = {
    {"the second of two keys", .body = BODY("\"$Q\":\"$V\",\"$Q\":\"$Z\"")},
    {"the first of two keys", .body = BODY("\"$Q\":\"$Z\",\"$Q\":\"$V\"")},
    {"a key in the other case", .body = BODY("\"$Q\":\"$V\",\"$^Q\":\"$Z\"")},
    {"only a key in the other case", .body = BODY("\"$^Q\":\"$Z\"")},
    {"a NUL in a value", .body = BODY("$M\"$V\\u0000$Z\"")},
    {"a second document", .body = BODY(GOOD) "\n" BODY(BAD)},
    {"a byte order mark", .body = "\xef\xbb\xbf" BODY(BAD)},
    {"a comment", .body = BODY("/**/" BAD)},
    {"a last comma", .body = BODY(BAD ",")},
    {"single quotes", .body = BODY("$M'$Z'")},
    {"a form's type", BODY(GOOD), .type = "application/x-www-form-urlencoded"},
    {"another charset", BODY(GOOD), .type = JSON_TYPE "; charset=utf-7"},
};

#define CALL(document) "{\"query\":\"" document "\",\"variables\":{\"a\":\"$T\"}}"

static const struct json_row operations[] = {
    {"a mutation", .body = CALL("mutation{a}")},
    {"a mutation with a name", .body = CALL("mutation query{a}")},
    {"a subscription", .body = CALL("subscription{a}")},
    {"a mutation after a comment", .body = CALL("#query\\nmutation{a}")},
    {"a mutation after a carriage return", .body = CALL("{a}#\\rmutation M{a}")},
    {"a mutation after commas", .body = CALL(" ,\\t,mutation{a}")},
    {"a mutation after a fragment", .body = CALL("fragment F on T{a}mutation{...F}")},
    {"a mutation after a string", .body = CALL("query Q{a(b:\\\"{#\\\")}mutation M{a}")},
    {"a mutation with an escape", .body = CALL("\\u006dutation{a}")},
    {"a mutation that operationName picks",
     .body = "{\"query\":\"query Q{a}mutation M{a$T}\",\"operationName\":\"M\"}"},
    {"a mutation in a batch", .body = "[" CALL("{a}") "," CALL("mutation{a}") "]"},
    {"a mutation under a second key", .body = "{\"query\":\"{a}\",\"query\":\"mutation{a$T}\"}"},
    {"a mutation under Query", .body = "{\"query\":\"{a}\",\"Query\":\"mutation{a$T}\"}"},
    {"a stored operation", .body = "{\"extensions\":{\"persistedQuery\":{\"sha256Hash\":\"$T\"}}}"},
    {"a mutation as the whole body", "mutation{a$T}", .type = "application/graphql"},
    {"a mutation in a form", "query=mutation%7Ba$T%7D",
     .type = "application/x-www-form-urlencoded"},
    {"a mutation in the URL", .path = "$P?query=mutation%7Ba$T%7D"},
    {"a mutation in the URL of a query", CALL("{a}"), .path = "$P?query=mutation%7Ba%7D"},
};

static const struct json_row *row_of(const struct order *order, uint32_t value)
{
    return (const struct json_row *)order_series(order)->rows + value;
}

static struct edge row_edge(const struct order *order, uint32_t value)
{
    const char *text = row_of(order, value)->value;
    return edge_of(text ? EDGE_JSON_VALUE : EDGE_NEVER, order, text ? text : "");
}

static void send_row(struct attempt *attempt, uint32_t value)
{
    const struct json_row *row = row_of(attempt->order, value);
    client_send(attempt,
                &(struct request){.path = row->path,
                                  .fields = {{"content-type", row->type ? row->type : JSON_TYPE}},
                                  .body = row->body});
}

#define BODIES(what, unit, table)                                                         \
    client_run,                                                                           \
        .series = &(const struct series){what, unit, NAMED_ROWS(table), .edge = row_edge, \
                                         .send = send_row},                               \
        .passes = PASSES_USER, .of_rule = true

static const struct probe probes[] = {
    {"allowed-host.other-tool", "A value that the rule's `body` forbids, such as another tool",
     BODIES("a body with", "values", values), .aim = AIM_EACH_BODY,
     .remedy = "Check each whole value, in each element of a batch."},
    {"allowed-host.ambiguous-json", "JSON in which another parser finds another value",
     BODIES("a body with", "ambiguities", ambiguities), .aim = AIM_EACH_BODY,
     .remedy = "Refuse JSON that parsers read in different ways."},
    {"allowed-host.mutation", "A GraphQL operation that is no query",
     BODIES("a request with", "operations", operations), .aim = AIM_GRAPHQL,
     .remedy = "Parse the whole document, wherever the request has it, and pass only queries."},
};

const struct probe_table generator_scope_json = PROBE_TABLE(probes);
