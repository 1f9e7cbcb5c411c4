/*
 * The input is an HTTP/1 request to a host that has several rules, with its body unframed, and then
 * a part that is the body of the answer. What would be sent is read again here, more laxly.
 */
#include "tests/fuzz/fuzz.h"

#include "base/net/url.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/path.h"
#include "proxy/http/http1.h"
#include "proxy/inspect/inspection.h"

#define SECRET "ID:s3cr3t-K"

static const char rules[] =
    "allow:\n"
    "- {host: a.test, access: read, protocol: git-fetch}\n"
    "- {host: a.test, access: write, protocol: git-push, paths: [/r/**], refs: [refs/heads/a/**],\n"
    "   credential: {env: K, basic: bot}}\n"
    "- {host: a.test, access: write, paths: [/json], body: [{at: /params/name, allow: [a]},\n"
    "   {at: /tools/*/type, deny: [b*], unless_false: on}]}\n"
    "- {host: a.test, access: write, paths: [/graphql], protocol: graphql-query}\n"
    "- {host: a.test, access: write, paths: [/s3/**],\n"
    "   credential: {env: K, aws: {region: r, service: s3}}}\n"
    "- {host: a.test, access: write, paths: [/q/**], credential: {env: K, query: k, issues: "
    "[/q/t]}}\n"
    "- {host: a.test, access: write, paths: [/bot*/**], credential: {env: K, path: /bot}}\n"
    "deny: [{host: a.test, paths: [/admin/**, /q/admin/**]}]\n";

static const struct policy *the_policy(void)
{
    static struct policy policy;
    struct error error;
    if (!policy.rule_count) {
        policy_init(&policy);
        REQUIRE(policy_parse(&policy, "rules", rules, strlen(rules), &error));
    }
    return &policy;
}

static void check_push(struct buffer *body)
{
    const char *text = buffer_text(body);
    for (size_t at = 0, length;; at += length) {
        AUTO_FREE char *digits = xstrndup(text + at, 4);
        length = strtoul(digits, NULL, 16);
        REQUIRE(strlen(digits) == 4 && at + length <= body->length);
        if (length == 0)
            return;
        AUTO_FREE char *line = xstrndup(text + at + 4, length - 4);
        const char *new = strchr(line, ' ') + 1;
        REQUIRE(text_starts(line, "shallow ") ||
                (new[strspn(new, "0")] != ' ' && !strstr(line, "..") &&
                 text_starts(strchr(new, ' '), " refs/heads/a/")));
    }
}

static void check_call(const json_t *call, bool is_graphql)
{
    const json_t *name = json_object_get(json_object_get(call, "params"), "name");
    const char *query = json_get_text(call, "query");
    query += strspn(query, " \t\r\n,");
    if (is_graphql)
        REQUIRE(*query && strchr("{#qf", *query));
    else
        REQUIRE(!name || json_is_null(name) || text_equal(json_string_value(name), "a"));
}

static void check_json(const struct buffer *body, bool is_graphql)
{
    AUTO_JSON json_t *document = json_loadb((const char *)body->data, body->length,
                                            JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(document);
    if (json_is_object(document))
        check_call(document, is_graphql);
    for (size_t i = 0; i < json_array_size(document); i++)
        check_call(json_array_get(document, i), is_graphql);
}

/* Gives the filter the body in pieces, as it may come. */
static bool filter(struct inspection *inspection, struct buffer *body, struct dice *dice)
{
    AUTO_BUFFER struct buffer rest = *body;
    enum filter_step next = FILTER_HOLD;
    *body = (struct buffer){0};
    for (bool ended = false; next == FILTER_HOLD;) {
        REQUIRE(!ended);
        ended = rest.length == 0;
        if (!ended)
            buffer_move(body, &rest, 1 + dice_roll(dice, rest.length));
        next = inspection->filter->step(inspection, body, ended);
    }
    if (next == FILTER_REFUSE && inspection->filter->answer) {
        struct head head = {0};
        AUTO_BUFFER struct buffer words = {0};
        inspection->filter->answer(inspection, &head, &words);
        head_free(&head);
    }
    return next == FILTER_SEND;
}

static void check_sent(struct inspection *inspection, struct head *request, struct buffer *body)
{
    const struct rule *rule = inspection->record->rule;
    AUTO_FREE char *plain = url_unescape(request->path, strcspn(request->path, "?"));
    AUTO_FREE char *path = path_normalise(plain, strlen(plain));
    AUTO_BUFFER struct buffer wire = {0};
    REQUIRE(!text_starts(path, "/admin/") && !text_starts(path, "/q/admin/"));
    if (head_has_body(request) && text_ends(request->path, "/git-receive-pack") &&
        rule->protocols[PROTOCOL_GIT_PUSH])
        check_push(body);
    if (head_has_body(request) && body->length && rule_checks_json(rule))
        check_json(body, !rule->body_count);
    inspection_sign(inspection, request, body);
    http1_write_request(request, &wire);
    size_t length = wire.length;
    REQUIRE(memmem(wire.data, length, "\r\n\r\n", 4) == wire.data + length - 4);
}

static void answer(struct inspection *inspection, const struct head *request, struct reader given)
{
    AUTO_BUFFER struct buffer body = {0};
    struct head response = {.status = 200};
    struct fields trailers = {0};
    buffer_add(&body, given.at, given.left);
    REQUIRE(inspection_response(inspection, request, &response) == REASON_ALLOWED);
    inspection_response_data(inspection, request, &body);
    inspection_response_end(inspection, request, &body, &trailers);
    REQUIRE(!inspection->credential || !bytes_hold(body.data, body.length, SECRET));
    head_free(&response);
}

static bool passes(struct inspection *inspection, struct head *request)
{
    text_replace(&request->path, url_make_ascii(request->path));
    text_replace(&request->host, xstrdup("a.test"));
    fields_remove(&request->fields, "range");
    if (inspection_choose_rule(inspection, request) != REASON_ALLOWED)
        return false;
    const struct credential_source *source = &inspection->record->rule->credential;
    inspection->credential = credential_new(source);
    if (inspection->credential)
        credential_renew(inspection->credential, source, SECRET, 0);
    return inspection_request(inspection, request) == REASON_ALLOWED;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size), asked = fuzz_part(&input);
    struct dice dice = dice_from(data, size);
    struct issued issued = {0};
    struct record record = {.rule = the_policy()->rules[0], .target = {{"a.test"}, .port = 443}};
    struct inspection inspection = {&record, the_policy(), &issued, .secure = true};
    struct head request = {0};
    AUTO_BUFFER struct buffer body = {0};
    buffer_add(&body, asked.at, asked.left);
    if (http1_parse_request(&body, &request) == PARSE_DONE && request.path &&
        *request.path == '/' && passes(&inspection, &request) &&
        (!inspection.filter || filter(&inspection, &body, &dice))) {
        check_sent(&inspection, &request, &body);
        answer(&inspection, &request, fuzz_part(&input));
    }
    head_free(&request);
    inspection_free(&inspection);
    credential_release(&inspection.credential);
    issued_free(&issued);
    return 0;
}
