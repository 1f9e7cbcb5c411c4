#include "audit/fix.h"

#include "audit/fix_wording.h"
#include "base/text.h"
#include "netpolicy/export.h"
#include "netpolicy/services.h"

#include <ctype.h>

/* The rule's list under `key`, with one more item. */
static json_t *longer_list(const struct rule *rule, const char *key, const char *item)
{
    AUTO_JSON json_t *document = rule_document(rule);
    json_t *list = json_ensure(document, key, json_array);
    json_add_text(list, item);
    return json_pack("{sO}", key, list);
}

static json_t *to_write(void)
{
    return json_pack("{ss}", "access", "write");
}

static char *for_host(const struct record *record)
{
    const struct target *target = &record->target;
    struct target_text text = target_format(target);
    const char *quote = text.text[0] == '[' ? "'" : "";
    bool is_web = target->port == 80 || target->port == 443 || text_equal(record->via, "http");
    bool reads = target_is_name(target) && is_web;
    if (target->port == DNS_PORT)
        return xstrdup("no rule can allow port 53: the gateway answers it, and forwards nothing");
    struct service_name parts;
    if (text_equal(record->detail, DETAIL_SRV) && service_name_split(&parts, &target->name))
        return xformat(
            "give the rule for %s {srv: [\"%s\"]}, or if it has none, add the rule {host: "
            "\"%s\", access: tcp, ports: [PORT], srv: [\"%s\"]}",
            parts.host.text, parts.service.text, parts.host.text, parts.service.text);
    if (!target->port)
        return xformat("allow it with --read %s, or if it is no web server with --allow %s:PORT",
                       text.text, text.text);
    /* The host's other rule says where it is. */
    if (record->rule && record->rule->resolves_to_count) {
        AUTO_JSON json_t *rule = rule_document(record->rule);
        AUTO_FREE char *ranges = json_dumps(json_object_get(rule, "resolves_to"), 0);
        return xformat("add the rule {host: \"%s\", access: %s, ports: [%u], resolves_to: %s}",
                       target->name.text, reads ? "read" : "tcp", target->port, ranges);
    }
    return xformat("allow it with --%s %s%s%s", reads ? "read" : "allow", quote, text.text, quote);
}

static char *for_address(const struct record *record)
{
    if (!target_is_name(&record->target))
        return for_host(&(struct record){.via = "tcp", .target = record->target});
    return fix_change(
        record, longer_list(record->rule, "resolves_to", address_format(&record->address).text));
}

static char *for_choices(const struct record *record, const char *key, const struct strings *listed,
                         const struct strings *more)
{
    AUTO_STRINGS struct strings all = {0};
    strings_add_missing(&all, listed);
    strings_add_missing(&all, more);
    return fix_change(record, json_pack("{so}", key, choices_export(&all)));
}

static bool can_be_listed(const char *value)
{
    for (const char *at = value; *at; at++)
        if (!isascii(*at) || !isprint(*at) || *at == '*')
            return false;
    return *value;
}

/* The detail is KEY, or KEY=VALUE if the rule lists other values. */
static char *for_query(const struct record *record)
{
    const char *detail = record->detail;
    AUTO_STRINGS struct strings more = {0};
    AUTO_FREE char *key = xstrndup(detail, strcspn(detail, "="));
    bool whole = strlen(detail) + 1 < sizeof record->detail;
    if (!can_be_listed(key))
        return fix_add_sibling(record, to_write());
    strings_add(&more, whole && can_be_listed(detail) ? detail : key);
    return for_choices(record, "query", &record->rule->query, &more);
}

static bool is_git(const struct record *record)
{
    return text_ends(record->request, "/info/refs") || strstr(record->request, "/info/lfs/") ||
           text_ends(record->request, GIT_FETCH_PATH) || text_ends(record->request, GIT_PUSH_PATH);
}

/* The refs are not known yet, and the first push names them. */
static char *for_git(const struct record *record)
{
    AUTO_FREE char *path = fix_spell_path(record);
    bool pushes = text_ends(record->request, GIT_PUSH_PATH) ||
                  strstr(record->detail, &GIT_PUSH_PATH[1]) || rule_fetches_git(record->rule);
    if (!pushes && !record->rule->from_preset)
        return fix_change(record, longer_list(record->rule, "protocol", "git-fetch"));
    if (!path)
        return fix_add_sibling(record, to_write());
    const char *end = strstr(path, "/info/") ? strstr(path, "/info/") : strrchr(path, '/');
    AUTO_FREE char *repository = xformat("%.*s/**", (int)(end - path), path);
    return fix_add_sibling(record,
                           json_pack("{ss ss s[s] s[s]}", "access", "write", "protocol", "git-push",
                                     "paths", repository, "refs", "refs/heads/BRANCH"));
}

static char *for_path(const struct record *record, bool has_method)
{
    const struct rule *rule = record->rule;
    AUTO_FREE char *path = fix_spell_path(record);
    /* One more path is as narrow as a sibling, unless the rule would give it other methods too. */
    bool is_narrow = rule->access == ACCESS_READ || rule->methods.count == 1;
    if (path && has_method && is_narrow && fix_can_edit(rule) && record->reason == REASON_PATH)
        return fix_change(record, longer_list(rule, "paths", path));
    return fix_add_sibling(record,
                           has_method && rule->access == ACCESS_READ ? json_object() : to_write());
}

static char *for_request(const struct record *record)
{
    const struct rule *rule = record->rule;
    AUTO_FREE char *method = xstrndup(record->request, strcspn(record->request, " "));
    bool is_download = text_equal(method, "GET") || text_equal(method, "HEAD");
    if (record->as_not_found)
        return xstrdup("nothing is needed: the client asks again, with GET and without its login");
    if (rule->access == ACCESS_READ && record_is_npm_audit(record->request))
        return xstrdup("an install does without it, and --no-audit leaves it out");
    if (record->reason == REASON_PATH && rule->credential.aws_service &&
        !strstr(record->request, record->detail))
        return xstrdup("it would reach objects outside the rule's paths. Use one object at a time");
    if (record->reason == REASON_PATH || record->reason == REASON_GRAMMAR)
        return for_path(record, rule->access == ACCESS_READ ? is_download
                                                            : rule_allows_method(rule, method));
    if (record->reason == REASON_NOT_A_FETCH && rule->locked)
        return xstrdup("if it is needed, add the commit to the lock, as git+URL#COMMIT");
    if (record->reason == REASON_NOT_A_FETCH && !strstr(record->request, "/info/lfs/"))
        return xstrdup("fetch with no server options");
    if (rule->access == ACCESS_READ && is_git(record))
        return for_git(record);
    if (record->reason == REASON_QUERY)
        return for_query(record);
    if (record->reason == REASON_UPGRADE && !text_equal(method, "GET"))
        return xstrdup("open the WebSocket with GET");
    if (record->reason == REASON_UPGRADE && rule_checks_json(rule))
        return xstrdup(
            "a WebSocket's messages cannot be checked. Have the client use plain requests");
    if (record->reason == REASON_METHOD && rule->access == ACCESS_WRITE &&
        !text_equal(method, record->detail) && can_be_listed(record->detail))
        return xstrdup("send that method itself, and not as _method in the query");
    bool stays_read = rule->access == ACCESS_READ && record->reason == REASON_METHOD &&
                      (is_download || text_equal(method, "OPTIONS"));
    return fix_add_sibling(record, stays_read ? json_object() : to_write());
}

/* The detail is "POINTER is VALUE". */
static char *for_value(const struct record *record)
{
    const struct rule *rule = record->rule;
    AUTO_JSON json_t *document = rule_document(rule);
    json_t *body = json_object_get(document, "body");
    for (size_t i = 0; i < rule->body_count && !rule->from_preset; i++) {
        AUTO_FREE char *start = xformat("%s is ", rule->body[i].at);
        if (!text_starts(record->detail, start))
            continue;
        const char *value = record->detail + strlen(start);
        struct body_rule denials = {.deny = rule->body[i].deny};
        if (text_equal(value, "not plain text") || !can_be_listed(value))
            return xstrdup("send plain text there");
        if (!body_rule_allows(&denials, value))
            return xformat("take it out of `deny` in `body`, in the rule at %s", rule->origin);
        if (!body_rule_allows(&rule->body[i], value))
            json_add_text(json_object_get(json_array_get(body, i), "allow"), value);
    }
    if (rule->from_preset || !body)
        return xstrdup("give the preset a `body` of your own. See docs/presets.md");
    return fix_change(record, json_pack("{sO}", "body", body));
}

/* The detail starts with the size of a request that is known whole. */
static char *for_budget(const struct record *record)
{
    struct rule raised = *record->rule;
    uint64_t size;
    if (!text_number(record->detail, strcspn(record->detail, " "), INT64_MAX, &size))
        size = raised.max_sent;
    raised.max_sent += size;
    AUTO_JSON json_t *document = rule_document(&raised);
    return fix_change(record, json_pack("{ss}", "max_sent", json_get_text(document, "max_sent")));
}

/* For the reasons that a change to the record's rule can mend; or NULL. */
static char *for_rule(const struct record *record)
{
    const struct rule *rule = record->rule;
    switch (record->reason) {
    case REASON_PRIVATE:
    case REASON_OWN_ADDRESS:
    case REASON_OUTSIDE_RANGES:
        return for_address(record);
    case REASON_ECH:
        return fix_change(record, json_pack("{ss}", "ech", "allow"));
    case REASON_SNI_MISSING:
    case REASON_BAD_HELLO:
    case REASON_BAD_REQUEST:
    case REASON_HEAD_TOO_LARGE:
    case REASON_CLIENT_TIMEOUT: {
        AUTO_FREE char *fix = fix_replace_port(record, json_pack("{ss}", "access", "tcp"));
        return xformat("if the client cannot be mended, pass its bytes unchecked: %s", fix);
    }
    case REASON_SERVER_TLS: {
        if (!text_equal(record->detail, DETAIL_CLIENT_CERTIFICATE))
            return NULL;
        AUTO_FREE char *fix = fix_replace_port(record, json_pack("{ss}", "access", "tunnel"));
        return xformat("only a tunnel passes the client's own: %s", fix);
    }
    case REASON_SERVER_CERTIFICATE:
        if (strstr(record->detail, "mismatch"))
            return xstrdup("the certificate is for another name. Connect by that name");
        return strstr(record->detail, "expired") || strstr(record->detail, "not yet valid")
                   ? xstrdup("renew the server's certificate, or check this machine's clock")
                   : NULL;
    case REASON_METHOD:
    case REASON_PATH:
    case REASON_GRAMMAR:
    case REASON_PATH_TOO_LONG:
    case REASON_QUERY:
    case REASON_BODY:
    case REASON_UPGRADE:
    case REASON_NOT_A_FETCH:
    case REASON_NOT_A_PULL:
        return for_request(record);
    case REASON_REF:
        return can_be_listed(record->detail)
                   ? fix_change(record, longer_list(rule, "refs", record->detail))
                   : xstrdup("push to a ref whose name is ASCII");
    case REASON_REF_DELETION:
        return fix_change(record, json_pack("{sb}", "delete", true));
    case REASON_VALUE:
        return for_value(record);
    case REASON_MAX_SENT:
        return for_budget(record);
    case REASON_NOT_A_QUERY:
        return xformat(
            "no rule can allow just one mutation. To allow them all, take `protocol` out "
            "of the rule at %s",
            rule->origin);
    case REASON_AMBIGUOUS:
        return xformat("spell the path and the method as the rule at %s does", rule->origin);
    case REASON_NO_SECRET:
        return xformat(
            "mend the credential's command in the rule at %s. It is tried again by itself",
            rule->origin);
    default:
        return NULL;
    }
}

static const char *const remedies[REASON_COUNT] = {
    [REASON_DENY_LISTED] = "to allow it, take it off the deny list",
    [REASON_BAD_REQUEST] = "the proxy port takes only CONNECT and http:// requests",
    [REASON_HEAD_TOO_LARGE] = "send smaller headers",
    [REASON_CLIENT_TIMEOUT] = "send the request within a minute",
    [REASON_SNI_MISMATCH] = "the client must connect to the host that it names",
    [REASON_HOST_MISMATCH] = "the client must connect to the host that it names",
    [REASON_NOT_A_PUSH] = "push without options or a signature, and up to 1,000 refs at a time",
    [REASON_BAD_JSON] = "send plain JSON in UTF-8, as application/json, with each key once",
    [REASON_BODY_TOO_LARGE] = "send it in parts of up to 32 MiB",
    [REASON_UNSIGNABLE] =
        "have the client send UNSIGNED-PAYLOAD in place of signed chunks, and ASCII headers",
    [REASON_UNLOCKED] = ("if it is needed, add it to the lock outside the sandbox. For a mirror, "
                         "give the preset its whole URL, as NAME=https://HOST/BASE"),
    [REASON_REFETCHED] = "keep the client's cache, or list the URL in a lock with times=N after it",
    [REASON_MODULE_FETCH] = "add the module to go.sum outside the sandbox, and use --lock go.sum",
    [REASON_OWN_CREDENTIAL] = ("leave it out: the proxy adds the rule's credential. If it is none, "
                               "name it in the rule's query"),
    [REASON_ENCODED] = "the policy allows it, but only a rule with no credential passes it on",
    [REASON_CLIENT_TLS] = ("if it has a trust store of its own, add the certificate in $EGRESS_CA "
                           "to that. If it pins its server's, only a tunnel works"),
    [REASON_SERVER_CERTIFICATE] =
        "if a private authority signs it, run egress with SSL_CERT_FILE set to its certificate",
    [REASON_NAME_LIMIT] = "give the hosts that are needed rules of their own",
    [REASON_UPSTREAM] = ("the policy allows it; the upstream proxy must accept its password, and a "
                         "CONNECT to this port"),
    [REASON_CONNECTION_LIMIT] =
        "close some; below 10,000, raise the limit on open files: ulimit -Hn",
    [REASON_REQUEST_LIMIT] = "make fewer at a time, or spread the work over more sandboxes",
    [REASON_QUERY_LIMIT] = "make fewer at a time, or spread the work over more sandboxes",
    [REASON_UNDELIVERED] =
        "that data is lost. Have the command wait for the server before it exits",
    [REASON_IDLE] = "connect again, or send something at least once a day",
    [REASON_LOG_LIMIT] = "start the sandbox with a higher --log-limit",
    [REASON_LOG_FAILED] = "make room for the log",
};

/* For a relayed port, or the sandbox's own loopback; or NULL. */
static char *for_port(const struct record *record)
{
    bool outward = text_equal(record->via, "host_port");
    if (record->reason == REASON_CONNECT_FAILED && outward)
        return xstrdup("a server must listen on this port of the host's loopback");
    if (record->reason == REASON_CONNECT_FAILED && text_equal(record->via, "publish"))
        return xstrdup("the workload must listen on this port");
    if (record->reason == REASON_CONNECT_FAILED && record->port_rule)
        return xstrdup(
            "the workload must listen on this port, on 0.0.0.0 and not only on loopback");
    if (record->reason == REASON_NOT_ADMITTED && record->port_rule)
        return xformat("add \"%s\" to `from` in the entry at %s",
                       address_format(&record->target.address).text, record->port_rule->origin);
    if (record->reason == REASON_LOOPBACK && !record->rule && record->target.port)
        return xformat("to reach the host's port, add the rule {host_port: %u}",
                       record->target.port);
    return NULL;
}

static char *propose(const struct record *record)
{
    bool is_private = record->reason == REASON_PRIVATE || record->reason == REASON_OWN_ADDRESS;
    if (reason_lacks_rule(record->reason))
        return for_host(record);
    if (is_private && !target_is_name(&record->target))
        return for_address(record);
    char *fix = for_port(record);
    if (!fix && record->rule)
        fix = for_rule(record);
    if (fix || remedies[record->reason])
        return fix ? fix : xstrdup(remedies[record->reason]);
    if (record_is_failure(record))
        return xstrdup("the policy allows it; check the server and the host's network");
    /* Only a log that is read without its policy has such a record. */
    if (!record->rule && (is_private || *record->request))
        return xstrdup("give the policy too, with -p, to see the change that allows it");
    return xstrdup("no rule can allow this");
}

char *fix_propose(const struct record *record)
{
    AUTO_FREE char *fix = propose(record);
    return text_printable(fix);
}

static char *for_kept_headers(const struct record *record)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < record->dropped.count; i++)
        if (record->dropped.items[i].cause == DROP_READ)
            strings_add(&names, record->dropped.items[i].name);
    AUTO_FREE char *fix = for_choices(record, "headers", &record->rule->headers, &names);
    return xformat("%s%s", fix,
                   rule_is_closed(record->rule)
                       ? ". A header with any value opens the lock, so list its values"
                       : "");
}

static char *propose_for_drop(const struct record *record, enum drop_cause cause)
{
    const struct rule *rule = record->rule;
    const char *key = cause == DROP_METHODS ? "methods"
                      : cause == DROP_PATHS ? "paths"
                                            : "credential";
    AUTO_FREE char *sibling = NULL;
    switch (cause) {
    case DROP_READ:
        if (rule->access == ACCESS_READ)
            return for_kept_headers(record);
        return fix_add_sibling(record, to_write());
    case DROP_READ_LOGIN:
        sibling = fix_add_sibling(record, to_write());
        return xformat("let the proxy log in, with a `credential` in the rule; or %s", sibling);
    case DROP_CREDENTIAL:
    case DROP_METHODS:
    case DROP_PATHS:
        if (rule_rebuilds(rule))
            return xformat("only a write rule with no `%s` passes it", key);
        return xformat("to send it, take `%s` out of the rule for %s at %s", key,
                       rule->pattern.text, rule->origin);
    case DROP_PLAIN_HTTP:
        return xstrdup("the secret is sent only over TLS: use https://");
    case DROP_ROUTING:
        return xstrdup("no rule passes it while the host has several rules, or deny has its paths");
    case DROP_OTHER_HOST:
        sibling = fix_replace_port(record, json_pack("{ss}", "access", "tunnel"));
        return xformat("only a tunnel passes it: %s", sibling);
    default:
        return fix_add_sibling(record, to_write());
    }
}

char *fix_propose_for_drop(const struct record *record, enum drop_cause cause)
{
    AUTO_FREE char *fix = propose_for_drop(record, cause);
    return text_printable(fix);
}
