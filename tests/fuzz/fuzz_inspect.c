/*
 * The input is a digit that picks a rule, and then requests and their responses in turn. Each is a
 * part of the input: an HTTP/1 head, and the body with no framing. A body that is shorter than its
 * Content-Length is one that the server cut.
 */
#include "tests/fuzz/fuzz.h"

#include "base/net/url.h"
#include "netpolicy/parse/parse.h"
#include "netpolicy/path.h"
#include "proxy/credential/websocket.h"
#include "proxy/http/http1.h"
#include "proxy/inspect/protocols/git/git.h"

#include <regex.h>

#define SECRET "s3cr3t-K"
#define ESCAPED "s3cr3t%2dK"

enum {
    EXCHANGES_MAX = 6,
    PIECES_MAX = 32,
    SUBREQUESTS_MAX = 8,
    LEARNING_RULE = 5
};

static const char rules[] =
    "allow:\n"
    "- {host: a.test, access: read}\n"
    "- {host: git.test, access: read, protocol: git-fetch}\n"
    "- {host: oci.test, access: read, protocol: oci-pull, credential: {env: K, header: x-key}}\n"
    "- {host: b.test, access: read, paths: [/v1/**], query: [page]}\n"
    "- {host: c.test, access: write, methods: [GET, POST], paths: [/v1/**],\n"
    "   credential: {env: K, header: x-key}}\n"
    "- {host: learn.test, access: write}\n"
    "- {host: lock.test, access: read, lock: [l], protocol: [git-fetch, oci-pull],\n"
    "   query: {ns: [a, b]}, headers: {x-v: [a, b]}}\n"
    "- {host: key.test, access: read, lock: [l], credential: {env: K, header: x-key}}\n"
    "- {host: go.test, access: read, protocol: go-modules, query: {ns: [a, b]},\n"
    "   headers: {x-v: [a, b]}, grammar: [/**.mod, /**.zip, /lookup/**, '!/admin/**']}\n";

/* Paths and their links, for each locked rule. None has a Z. */
static const char *const locked_paths[][2] = {{"/f%2fg?v=1"},
                                              {"/f"},
                                              {"/simple/a/", "a@1.0"},
                                              {"/@s%2fn", "@s/n@1.0.0-b.1"},
                                              {"/i/config.json"},
                                              {"/i/de/mo/demo", "Demo@1.0.0"},
                                              {"/i/3/a/abc", "abc@1.0.0"},
                                              {"/r" GIT_REFS_PATH},
                                              {"/r" GIT_FETCH_PATH},
                                              {"/v2/"},
                                              {"/token?scope=repository:a:pull"}};

struct conversation {
    const struct policy *policy;
    const struct rule *rule;
    struct issued issued;
    struct buffer served; /* all that the server has said, as the client got it */
    struct buffer said;   /* and as the server sent it */
    struct fetches fetches;
    bool was_cut;
    struct dice dice;
};

static void add_locked_paths(struct lock *lock, const char *host)
{
    for (size_t i = 0; i < COUNT(locked_paths); i++)
        lock_add(lock, xformat("https://%s%s", host, locked_paths[i][0]), locked_paths[i][1], 1);
}

static const struct policy *the_policy(void)
{
    static struct policy policy;
    struct error error;
    if (!policy.rule_count) {
        policy_init(&policy);
        REQUIRE(policy_parse(&policy, "rules", rules, strlen(rules), &error));
        policy.rules[LEARNING_RULE]->learns = true;
        add_locked_paths(&policy.lock, "lock.test");
        add_locked_paths(&policy.lock, "key.test");
        lock_finish(&policy.lock);
    }
    return &policy;
}

static struct credential *the_credential(void)
{
    static struct credential *credential;
    static char header[] = "x-key", secret[] = SECRET;
    if (!credential)
        credential =
            credential_new(&(struct credential_source){.header = header, .secret = secret});
    return credential;
}

static bool was_served(const struct conversation *talk, const char *text)
{
    return !*text || bytes_hold(talk->served.data, talk->served.length, text);
}

static bool was_said(const struct conversation *talk, const char *text)
{
    return !*text || bytes_hold(talk->said.data, talk->said.length, text);
}

/* Under `read`, no field holds text of the client's own. */
static void check_read_field(const struct conversation *talk, const struct field_line *line)
{
    static const char *const constant[] = {"User-Agent", "Accept", "Accept-Encoding",
                                           "Content-Type", NULL};
    const char *value = line->value;
    if (text_equal(line->name, "Range"))
        REQUIRE(text_starts(value, "bytes=") && !value[6 + strspn(value + 6, "0123456789-")]);
    else if (text_starts(line->name, "If-"))
        REQUIRE(talk->rule->locked ? talk->was_cut && was_said(talk, value)
                                   : was_served(talk, value));
    else if (text_equal(line->name, "x-v"))
        REQUIRE(talk->rule->headers.count && (text_equal(value, "a") || text_equal(value, "b")));
    else if (text_equal(line->name, "Git-Protocol"))
        REQUIRE(text_equal(value, "version=2"));
    else if (text_equal(line->name, "Disable-Module-Fetch"))
        REQUIRE(text_equal(value, "true"));
    else if (text_equal(line->name, "Authorization"))
        REQUIRE(talk->rule->protocols[PROTOCOL_OCI_PULL] &&
                (was_served(talk, value + 7) || was_served(talk, "\\")));
    else /* none of the known values has a capital */
        REQUIRE(text_listed(line->name, constant) && !strpbrk(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
}

static bool is_known_url(const struct conversation *talk, const char *path)
{
    for (size_t i = 0; i < COUNT(locked_paths); i++)
        if (text_equal(path, locked_paths[i][0]))
            return true;
    AUTO_FREE char *url = xformat(" https://%s%s", talk->rule->pattern.name, path);
    AUTO_FREE char *key = url_key(url + 1);
    const char *issued = issued_find(&talk->issued, ISSUED_LOCKED, &(struct target){0}, key);
    return issued && talk->said.length && text_ends(issued, url);
}

/* Under a lock, what is sent is the lock's spelling or the server's, and a listed query. */
static void check_locked(const struct conversation *talk, const struct inspection *inspection,
                         const struct head *request)
{
    const char *path = request->path, *asked = fields_get(&request->fields, "range");
    bool listed = text_ends(path, "?ns=a") || text_ends(path, "?ns=b");
    AUTO_FREE char *bare = xstrndup(path, strlen(path) - (listed ? strlen("?ns=a") : 0));
    REQUIRE(is_known_url(talk, path) || is_known_url(talk, bare));
    /* This does not rest on what the proxy remembers: only the workload can have brought a Z. */
    if (!was_said(talk, "Z") && !was_said(talk, "%") && !was_said(talk, "&#") &&
        !was_said(talk, "\\u"))
        REQUIRE(!strchr(path, 'Z'));
    if (!asked)
        return;
    struct range range;
    uint64_t cut_at = inspection->locked.count->cut_at;
    uint64_t margin = inspection->credential ? inspection->credential->needles.reach : 0;
    REQUIRE(talk->was_cut && range_parse(asked, &range) && range.last == INT64_MAX);
    REQUIRE(range.first == cut_at - size_min(cut_at, margin));
}

/* As a server reads it that drops parameters, merges slashes and resolves dots. On the heap. */
static char *read_as_a_server(const char *path, bool unescapes_first)
{
    size_t length = strcspn(path, "?");
    AUTO_FREE char *given = unescapes_first ? url_unescape(path, length) : xstrndup(path, length);
    AUTO_BUFFER struct buffer bare = {0}, merged = {0};
    for (char *rest = given + 1, *segment; (segment = strsep(&rest, "/"));)
        buffer_format(&bare, "/%.*s", (int)strcspn(segment, ";"), segment);
    AUTO_FREE char *plain = unescapes_first ? xstrdup(buffer_text(&bare))
                                            : url_unescape(buffer_text(&bare), bare.length);
    for (const char *at = plain; *at; at++)
        if (at[0] != '/' || at[1] != '/')
            buffer_add(&merged, at, 1);
    return path_normalise(buffer_text(&merged), merged.length);
}

static void check_grammar(const struct conversation *talk, const struct head *request)
{
    const char *query = strchr(request->path, '?');
    REQUIRE(fields_get(&request->fields, "disable-module-fetch"));
    for (int order = 0; order < 2; order++) {
        AUTO_FREE char *path = read_as_a_server(request->path, order);
        REQUIRE(!text_starts(path, "/admin/") && !strstr(path, "https:/"));
        REQUIRE(talk->said.length || text_ends(path, ".mod") || text_ends(path, ".zip"));
        REQUIRE(talk->said.length || !text_starts(path, "/lookup/"));
    }
    if (!query || talk->said.length)
        return;
    AUTO_FREE char *plain = url_unescape(query, strlen(query));
    plain[strlen(plain) - (text_ends(plain, "&") || text_ends(plain, ";"))] = '\0';
    REQUIRE(text_listed(plain, (const char *const[]){"?", "?ns=a", "?ns=b", NULL}));
}

static void check_read(const struct conversation *talk, const struct inspection *inspection,
                       const struct head *request)
{
    const char *query = strchr(request->path, '?');
    REQUIRE((inspection->filter && talk->rule->protocols[PROTOCOL_GIT_FETCH]) ||
            !head_has_body(request));
    REQUIRE(!request->websocket);
    for (size_t i = 0; i < request->fields.count; i++)
        check_read_field(talk, &request->fields.items[i]);
    if (talk->rule->grammar.count)
        check_grammar(talk, request);
    if (talk->rule->locked)
        check_locked(talk, inspection, request);
    if (talk->served.length || talk->rule->locked)
        return;
    REQUIRE(strlen(request->path) <= READ_PATH_MAX);
    REQUIRE(!query || talk->rule->query.count ||
            (talk->rule->protocols[PROTOCOL_GIT_FETCH] &&
             text_equal(query, "?service=git-upload-pack")));
}

/* No server, however it reads the path, finds it outside /v1/. */
static void check_path(const struct conversation *talk, const char *path)
{
    size_t length = strcspn(path, "?");
    /* A URL that the server issued goes back with its own dot segments. */
    bool may_be_issued = talk->rule->access == ACCESS_READ && talk->served.length;
    AUTO_FREE char *sent = may_be_issued ? path_normalise(path, length) : xstrndup(path, length);
    AUTO_FREE char *plain = url_unescape(sent, strlen(sent));
    for (char *at = plain; (at = strchr(at, '\\'));)
        *at = '/';
    REQUIRE(text_starts(plain, "/v1/") && !strstr(plain, "/../") && !text_ends(plain, "/.."));
}

/* The server reads the request that was judged, and nothing after it. */
static void check_written(const struct head *request)
{
    AUTO_BUFFER struct buffer wire = {0};
    struct head again;
    http1_write_request(request, &wire);
    enum parse result = http1_parse_request(&wire, &again);
    if (result == PARSE_TOO_LARGE)
        return;
    REQUIRE(result == PARSE_DONE && wire.length == 0);
    REQUIRE(text_equal(again.path, request->path) && again.fields.count == request->fields.count);
    head_free(&again);
}

static void check_fetch_line(const struct conversation *talk, const char *line)
{
    static regex_t grammar;
    regmatch_t parts[4];
    if (!grammar.re_nsub)
        REQUIRE(regcomp(&grammar,
                        "^((want|have|shallow) ([0-9a-f]{40}|[0-9a-f]{64})( [a-z0-9_=-]+)*"
                        "|deepen(-since)? (0|[1-9][0-9]*)|[a-z0-9_=-]+"
                        "|ref-prefix (HEAD|refs/[a-z-]+/))\n$",
                        REG_EXTENDED) == 0);
    if (!talk->rule->locked)
        return;
    REQUIRE(regexec(&grammar, line, COUNT(parts), parts, 0) == 0);
    if (parts[3].rm_so < 0)
        return;
    AUTO_FREE char *id = xstrndup(line + parts[3].rm_so, (size_t)(parts[3].rm_eo - parts[3].rm_so));
    REQUIRE(was_served(talk, id) || text_equal(id + strspn(id, "0"), "1"));
}

static void check_fetch_lines(const struct conversation *talk, struct buffer *sent)
{
    for (const char *at = buffer_text(sent); *at;) {
        AUTO_FREE char *digits = xstrndup(at, 4);
        size_t length = text_equal(digits, "0001") ? 0 : strtoul(digits, NULL, 16);
        REQUIRE(strlen(digits) == 4 && (!length || (length > 4 && length <= strlen(at))));
        AUTO_FREE char *line = xstrndup(at + 4, length ? length - 4 : 0);
        if (length)
            check_fetch_line(talk, line);
        at += length ? length : 4;
    }
}

/*
 * Under a lock a fetch is rewritten to ids that the server listed. To rewrite one again changes
 * nothing. Each subrequest that goes before it gets `answer`.
 */
static void check_fetch(struct conversation *talk, struct inspection *inspection,
                        struct buffer *body, const struct buffer *answer)
{
    AUTO_BUFFER struct buffer sent = {0};
    AUTO_BUFFER struct buffer again = {0};
    const struct body_filter *filter = inspection->filter;
    buffer_move(&sent, body, body->length);
    for (int subrequests = 0;; subrequests++) {
        enum filter_step next = filter->step(inspection, &sent, true);
        if (next == FILTER_REFUSE || subrequests == SUBREQUESTS_MAX)
            return;
        REQUIRE(next != FILTER_HOLD);
        check_fetch_lines(talk, &sent);
        if (next == FILTER_SEND)
            break;
        if (subrequests == 0)
            buffer_add(&talk->served, answer->data, answer->length);
        buffer_free(&sent);
        buffer_add(&sent, answer->data, answer->length);
    }
    const struct operation *next = inspection->operation;
    inspection->coding = CODING_NONE;
    inspection->operation = &git_fetch;
    buffer_add(&again, sent.data, sent.length);
    REQUIRE(filter->step(inspection, &again, true) == FILTER_SEND);
    REQUIRE(buffers_equal(&sent, &again) && inspection->operation == next);
}

static bool ask(struct conversation *talk, struct inspection *inspection, struct head *request)
{
    const struct rule *rule = talk->rule;
    text_replace(&request->path, url_make_ascii(request->path));
    text_replace(&request->host, xstrdup(rule->pattern.name));
    if (inspection_choose_rule(inspection, request) != REASON_ALLOWED ||
        inspection_request(inspection, request) != REASON_ALLOWED)
        return false;
    REQUIRE(inspection->filter || rule_allows_method(rule, request->method));
    if (rule->access == ACCESS_READ)
        check_read(talk, inspection, request);
    else if (rule->credential.header)
        REQUIRE(!fields_get(&request->fields, "authorization") &&
                !fields_get(&request->fields, "x-key"));
    if (rule->paths.count)
        check_path(talk, request->path);
    inspection_sign(inspection, request, &(struct buffer){0});
    check_written(request);
    return true;
}

/* Joins the payloads of a WebSocket's whole messages, with a NUL after each. */
static void join_messages(const struct buffer *wire, struct buffer *out)
{
    AUTO_BUFFER struct buffer message = {0};
    for (struct reader stream = reader_over(wire->data, wire->length); stream.left;) {
        uint32_t first = reader_number(&stream, 1), second = reader_number(&stream, 1);
        uint64_t length = second & 127;
        if (length == 127) {
            length = (uint64_t)reader_number(&stream, 4) << 32;
            length |= reader_number(&stream, 4);
        } else if (length == 126) {
            length = reader_number(&stream, 2);
        }
        struct reader mask = reader_take(&stream, second & 128 ? 4 : 0);
        struct reader payload = reader_take(&stream, length);
        if (stream.failed)
            return;
        struct buffer *to = first & 8 ? out : &message;
        for (size_t i = 0; i < payload.left; i++)
            buffer_add_number(to, 1, payload.at[i] ^ (mask.left ? mask.at[i % 4] : 0));
        if (first & 128 && to == &message)
            buffer_move(out, &message, message.length);
        if (first & 128)
            buffer_add_number(out, 1, 0);
    }
}

/* However the body was cut, the secret is gone from it, and only asterisks have come in. */
static void check_redacted(const struct redactor *redactor, const struct buffer *given,
                           const struct buffer *passed)
{
    REQUIRE(passed->length == given->length);
    for (size_t i = 0; i < given->length; i++)
        REQUIRE(passed->data[i] == given->data[i] ||
                (redactor->credential && passed->data[i] == '*'));
    /* A gRPC server could cut it over two messages. */
    if (redactor->credential && !redactor->grpc)
        REQUIRE(!bytes_hold(passed->data, passed->length, SECRET) &&
                !bytes_hold(passed->data, passed->length, ESCAPED));
}

static struct buffer next_piece(struct conversation *talk, struct reader *body, size_t number)
{
    struct buffer piece = {0};
    size_t size = body->left;
    if (number < PIECES_MAX)
        size = 1 + dice_roll(&talk->dice, size_min(size, 24));
    buffer_add(&piece, reader_take(body, size).at, size);
    return piece;
}

static void check_websocket(struct conversation *talk, const struct buffer *body)
{
    struct websocket websocket = {0};
    struct reader rest = reader_over(body->data, body->length);
    AUTO_BUFFER struct buffer wire = {0};
    AUTO_BUFFER struct buffer given = {0};
    AUTO_BUFFER struct buffer passed = {0};
    websocket.redactor.credential = credential_hold(the_credential());
    for (size_t number = 0; rest.left; number++) {
        AUTO_BUFFER struct buffer piece = next_piece(talk, &rest, number);
        websocket_redact(&websocket, &piece);
        buffer_move(&wire, &piece, piece.length);
    }
    join_messages(body, &given);
    join_messages(&wire, &passed);
    if (websocket.malformed)
        given.length = size_min(given.length, passed.length);
    check_redacted(&websocket.redactor, &given, &passed);
    websocket_free(&websocket);
}

static void answer(struct conversation *talk, struct inspection *inspection,
                   const struct head *request, struct head *response, const struct buffer *body)
{
    AUTO_BUFFER struct buffer passed = {0};
    struct reader rest = reader_over(body->data, body->length);
    struct fields trailers = {0};
    bool is_cut = response->has_length && body->length < response->length;
    if (inspection_response(inspection, request, response) != REASON_ALLOWED)
        return;
    struct margins planned = inspection->margins;
    http1_write_response(response, &passed);
    REQUIRE(!inspection->credential || !bytes_hold(passed.data, passed.length, SECRET));
    buffer_move(&talk->served, &passed, passed.length);
    if (response->status == 101) {
        check_websocket(talk, body);
        return;
    }
    for (size_t number = 0; rest.left; number++) {
        AUTO_BUFFER struct buffer piece = next_piece(talk, &rest, number);
        inspection_response_data(inspection, request, &piece);
        buffer_move(&passed, &piece, piece.length);
    }
    if (is_cut) {
        inspection_response_cut(inspection);
        talk->was_cut = true;
        buffer_move(&talk->served, &passed, passed.length);
        return;
    }
    inspection_response_end(inspection, request, &passed, &trailers);
    struct buffer wanted = *body;
    if (planned.cutting && wanted.length) {
        size_t skipped = size_min(planned.skip, wanted.length);
        wanted.data += skipped;
        wanted.length = size_min(planned.take, wanted.length - skipped);
    }
    check_redacted(&inspection->redactor, &wanted, &passed);
    buffer_move(&talk->served, &passed, passed.length);
}

static void exchange(struct conversation *talk, struct reader asked, struct reader answered)
{
    struct record record = {.rule = talk->rule, .target.port = 443};
    struct inspection inspection = {&record,
                                    talk->policy,
                                    &talk->issued,
                                    .secure = true,
                                    .credential =
                                        talk->rule->credential.header ? the_credential() : NULL,
                                    .fetches = &talk->fetches};
    struct head request = {0}, response = {0};
    AUTO_BUFFER struct buffer up = {0};
    AUTO_BUFFER struct buffer down = {0};
    text_copy(record.target.name.text, sizeof record.target.name.text, talk->rule->pattern.name);
    buffer_add(&up, asked.at, asked.left);
    buffer_add(&down, answered.at, answered.left);
    if (http1_parse_request(&up, &request) == PARSE_DONE && request.path &&
        ask(talk, &inspection, &request)) {
        buffer_add(&talk->said, answered.at, answered.left);
        bool has_answer = http1_parse_response(&down, &response) == PARSE_DONE;
        if (has_answer) /* which may have unfolded a value, or blanked a character in it */
            http1_write_response(&response, &talk->said);
        if (inspection.operation == &git_fetch)
            check_fetch(talk, &inspection, &up, &down);
        if (has_answer)
            answer(talk, &inspection, &request, &response, &down);
    }
    head_free(&request);
    head_free(&response);
    inspection_free(&inspection);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_over(data, size);
    struct conversation talk = {the_policy(), .dice = dice_from(data, size)};
    talk.rule = talk.policy->rules[(reader_number(&input, 1) & 15) % talk.policy->rule_count];
    for (int i = 0; i < EXCHANGES_MAX && input.left; i++) {
        struct reader asked = fuzz_part(&input);
        exchange(&talk, asked, fuzz_part(&input));
    }
    issued_free(&talk.issued);
    fetches_free(&talk.fetches);
    buffer_free(&talk.served);
    buffer_free(&talk.said);
    return 0;
}
