#include "audit/record.h"

#include "base/buffer.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

bool record_is_failure(const struct record *record)
{
    return record->reason == REASON_RESOLVE_FAILED || record->reason == REASON_CONNECT_FAILED ||
           record->reason == REASON_BAD_RESPONSE || record->reason == REASON_SERVER_TLS ||
           record->reason == REASON_SERVER_CERTIFICATE || record->reason == REASON_ENCODED ||
           record->reason == REASON_UPSTREAM || record->reason == REASON_NO_SECRET ||
           record->reason == REASON_UNDELIVERED;
}

bool record_is_npm_audit(const char *request)
{
    return text_starts(request, "POST ") && strstr(request, "/-/npm/v1/security/");
}

char *record_explain(const struct record *record)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, reason_meaning(record->reason));
    if (record->address.family && target_is_name(&record->target))
        buffer_format(&text, " (%s)", address_format(&record->address).text);
    if (record->detail[0])
        buffer_format(&text, ": %s", record->detail);
    return text_printable(buffer_text(&text));
}

static char *advise_flag(const struct record *record)
{
    struct target target = record->target;
    if (target.port == DNS_PORT)
        return xstrdup("no rule can allow port 53: the gateway answers it, and forwards nothing");

    bool web = target.port == 80 || target.port == 443;
    if (web && target_is_name(&target) && record->reason == REASON_NO_RULE)
        target.port = 0;
    struct target_text text = target_format(&target);
    const char *quote = text.text[0] == '[' ? "'" : "";
    return xformat("allow it with --allow %s%s%s%s", quote, text.text, quote,
                   record->target.port ? "" : " (add :PORT unless the port is 80 or 443)");
}

static char *advise_answer(const struct record *record)
{
    if (!target_is_name(&record->target))
        return advise_flag(record);
    return xformat("allow it with the rule {host: %s, resolves_to: [\"%s\"]}",
                   record->target.name.text, address_format(&record->address).text);
}

static char *advise_raw(const struct record *record)
{
    if (!record->rule)
        return xstrdup("the proxy port takes only CONNECT and http:// requests");
    return xformat("to pass it unchecked, use the rule {host: %s, access: tcp, ports: [%u]}",
                   record->target.name.text, record->target.port);
}

/* The keys that a new rule needs to take the place of the record's. */
static char *format_host(const struct record *record)
{
    uint16_t port = record->target.port;
    if (port == 80 || port == 443)
        return xformat("host: \"%s\"", record->rule->pattern.text);
    return xformat("host: \"%s\", ports: [%u]", record->rule->pattern.text, port);
}

/* The keys that only `read` takes. */
static void add_removals(const struct rule *rule, struct buffer *text)
{
    if (rule_has_protocol(rule))
        buffer_add_text(text, ", and no protocol");
    if (rule->grammar.count)
        buffer_add_text(text, ", and no grammar");
    if (rule->headers.count)
        buffer_add_text(text, ", and no headers");
    if (rule->locked)
        buffer_add_text(text, ", and no lock");
}

/* Names the rule by where it is, since the change is to that one and not to a new rule. */
static char *advise_change(const struct record *record, const char *change)
{
    const struct rule *rule = record->rule;
    bool new_access = text_starts(change, "access");
    AUTO_FREE char *host = format_host(record);
    AUTO_BUFFER struct buffer text = {0};
    if (rule->from_preset && rule->access == ACCESS_WRITE)
        return xformat("allow it with a rule {%s, access: write, paths: [...]} beside the preset, "
                       "with the same credential. See docs/presets.md",
                       host);
    if (rule->from_preset || text_starts(rule->origin, "--"))
        return xformat("allow it with the rule {%s, %s%s}, in a policy file%s", host,
                       new_access ? "" : "access: read, ", change,
                       rule->locked && !new_access ? ", and give that rule the lock too" : "");
    buffer_format(&text, "to allow it, give the rule for %s at %s {%s}", rule->pattern.text,
                  rule->origin, change);
    if (new_access)
        add_removals(rule, &text);
    return xstrdup(buffer_text(&text));
}

static char *advise_listing(const struct record *record, const char *key,
                            const struct strings *listed)
{
    AUTO_BUFFER struct buffer change = {0};
    buffer_format(&change, "%s: [", key);
    for (size_t i = 0; i < listed->count; i++)
        buffer_format(&change, "\"%s\", ", listed->items[i]);
    buffer_format(&change, "\"%s\"]", record->detail);
    return advise_change(record, buffer_text(&change));
}

static char *advise_choices(const struct record *record, const char *key,
                            const struct strings *listed, const struct strings *more)
{
    AUTO_STRINGS struct strings all = {0};
    strings_add_missing(&all, listed);
    strings_add_missing(&all, more);
    AUTO_JSON json_t *choices = choices_export(&all);
    AUTO_FREE char *text = json_dumps(choices, 0);
    AUTO_FREE char *change = xformat("%s: %s", key, text);
    return advise_change(record, change);
}

static bool can_be_listed(const char *value)
{
    for (const char *at = value; *at; at++)
        if (!isascii(*at) || !isprint(*at) || *at == '*')
            return false;
    return true;
}

/* The detail is KEY, or KEY=VALUE if the rule lists other values. */
static char *advise_query(const struct record *record)
{
    const char *detail = record->detail;
    AUTO_STRINGS struct strings more = {0};
    AUTO_FREE char *key = xstrndup(detail, strcspn(detail, "="));
    bool whole = strlen(detail) + 1 < sizeof record->detail;
    strings_add(&more, whole && can_be_listed(detail) ? detail : key);
    return advise_choices(record, "query", &record->rule->query, &more);
}

static char *advise_grammar(const struct record *record)
{
    AUTO_FREE char *host = format_host(record);
    return xformat("for a mirror, give the preset its whole URL, as NAME=https://HOST/BASE. Or "
                   "replace the rule with {%s, access: read, paths: [...]}, in a policy file",
                   host);
}

/* The request is one for a repository's refs, or its push. */
static char *advise_push(const struct record *record)
{
    const char *path = strchrnul(record->request, '/');
    const char *end =
        text_ends(path, GIT_PUSH_PATH) ? strrchr(path, '/') : strstr(path, "/info/refs");
    AUTO_FREE char *host = format_host(record);
    return xformat("to push there, add the rule {%s, access: write, protocol: git-push, paths: "
                   "[\"%.*s/**\"], refs: [refs/heads/BRANCH]}",
                   host, (int)(end - path), path);
}

static bool is_push(const struct record *record)
{
    return text_ends(record->request, GIT_PUSH_PATH) ||
           (text_ends(record->request, "/info/refs") && strstr(record->detail, "git-receive-pack"));
}

static char *advise_inspected(const struct record *record)
{
    const struct rule *rule = record->rule;
    bool read = rule->access == ACCESS_READ;
    bool git = strstr(record->request, "/info/refs") || strstr(record->request, "/info/lfs/") ||
               text_ends(record->request, "/git-upload-pack");
    if (record->as_not_found)
        return xstrdup("nothing is needed: the client asks again, with GET and without its login");
    if (read && record_is_npm_audit(record->request))
        return xstrdup("an install does without it, and --no-audit leaves it out");
    if (record->reason == REASON_PATH)
        return advise_listing(record, "paths", &rule->paths);
    if (read && is_push(record))
        return advise_push(record);
    if (!read && rule_rebuilds(rule) && record->reason != REASON_QUERY)
        return xstrdup("git-push passes only git's requests and downloads. Give this path a write "
                       "rule of its own");
    if (rule_checks_json(rule) && record->reason == REASON_UPGRADE)
        return xstrdup(
            "a WebSocket's messages cannot be checked. Have the client use plain requests");
    if (read && git && !rule->protocols[PROTOCOL_GIT_FETCH])
        return advise_change(record, "protocol: git-fetch");
    if (record->reason == REASON_QUERY && !git)
        return advise_query(record);
    if (record->reason == REASON_NOT_A_FETCH && rule->locked)
        return xstrdup("if it is needed, add the commit to the lock, as git+URL#COMMIT");
    if ((record->reason == REASON_METHOD || record->reason == REASON_UPGRADE) && !read)
        return advise_listing(record, "methods", &rule->methods);
    return advise_change(record, "access: write");
}

static char *advise(const struct record *record)
{
    if (record->reason == REASON_CONNECT_FAILED && text_equal(record->via, "host_port"))
        return xstrdup("a server must listen on this port of the host's loopback");
    if (record->reason == REASON_CONNECT_FAILED &&
        (record->port_rule || text_equal(record->via, "publish")))
        return xstrdup(
            "the workload must listen on this port, on 0.0.0.0 and not only on loopback");
    switch (record->reason) {
    case REASON_NO_RULE:
    case REASON_PORT:
        return advise_flag(record);
    case REASON_PRIVATE:
    case REASON_OWN_ADDRESS:
    case REASON_OUTSIDE_RANGES:
        return advise_answer(record);
    case REASON_DENY_LISTED:
        return xstrdup("to allow it, take it off the deny list");
    case REASON_ECH:
        return xformat("allow it with the rule {host: %s, ech: allow}", record->target.name.text);
    case REASON_SNI_MISSING:
    case REASON_BAD_HELLO:
    case REASON_BAD_REQUEST:
    case REASON_HEAD_TOO_LARGE:
    case REASON_CLIENT_TIMEOUT:
        return advise_raw(record);
    case REASON_SNI_MISMATCH:
    case REASON_HOST_MISMATCH:
        return xstrdup("the client must connect to the host that it names");
    case REASON_METHOD:
    case REASON_PATH:
    case REASON_PATH_TOO_LONG:
    case REASON_QUERY:
    case REASON_BODY:
    case REASON_UPGRADE:
    case REASON_NOT_A_FETCH:
    case REASON_NOT_A_PULL:
        return advise_inspected(record);
    case REASON_REF:
        return advise_listing(record, "refs", &record->rule->refs);
    case REASON_REF_DELETION:
        return advise_change(record, "delete: true");
    case REASON_NOT_A_PUSH:
        return xstrdup("push without options or a signature, and up to 1,000 refs at a time");
    case REASON_BAD_JSON:
        return xstrdup("send plain JSON in UTF-8, as application/json, with each key once");
    case REASON_VALUE:
        if (record->rule->from_preset)
            return xstrdup(
                "to allow it, give the preset a `body` of your own. See docs/presets.md");
        return xformat("to allow it, change `body` in the rule for %s at %s",
                       record->rule->pattern.text, record->rule->origin);
    case REASON_NOT_A_QUERY:
        return xformat("to allow any operation, take graphql-query out of the rule for %s at %s",
                       record->rule->pattern.text, record->rule->origin);
    case REASON_BODY_TOO_LARGE:
        return xstrdup("send it in parts of up to 32 MiB");
    case REASON_AMBIGUOUS:
        return xformat("spell the path and the method as the rule at %s does, or add this spelling "
                       "to that rule",
                       record->rule->origin);
    case REASON_NO_SECRET:
        return xformat(
            "mend the credential's command in the rule at %s. It is tried again by itself",
            record->rule->origin);
    case REASON_UNSIGNABLE:
        return xstrdup(
            "have the client send UNSIGNED-PAYLOAD in place of signed chunks, and ASCII headers");
    case REASON_GRAMMAR:
        return advise_grammar(record);
    case REASON_UNLOCKED:
        return xstrdup(
            "if it is needed, add it to the lock outside the sandbox. For a mirror, give "
            "the preset its whole URL, as NAME=https://HOST/BASE");
    case REASON_REFETCHED:
        return xstrdup("keep the client's cache, or list the URL in a lock with times=N after it");
    case REASON_MODULE_FETCH:
        return xstrdup("add the module to go.sum outside the sandbox, and use --lock go.sum");
    case REASON_OWN_CREDENTIAL:
        return xstrdup("leave it out: the proxy adds the rule's credential. If it is none, name it "
                       "in the rule's query");
    case REASON_ENCODED:
        return xstrdup("the policy allows it, but only a rule with no credential passes it on");
    case REASON_MAX_SENT:
        return xformat("to allow it, raise max_sent in the rule for %s at %s",
                       record->rule->pattern.text, record->rule->origin);
    case REASON_CLIENT_TLS:
        return xstrdup(
            "if it has a trust store of its own, add the certificate in $EGRESS_CA to that");
    case REASON_SERVER_CERTIFICATE:
        return xstrdup("if a private authority signs it, run egress with SSL_CERT_FILE set to its "
                       "certificate");
    case REASON_NAME_LIMIT:
        return xstrdup("give the hosts that are needed rules of their own");
    case REASON_NOT_ADMITTED:
        return xstrdup("to admit it, add its address to `from` in the policy's inbound");
    case REASON_UPSTREAM:
        return xstrdup("the policy allows it; the upstream proxy must accept its password, and a "
                       "CONNECT to this port");
    case REASON_CONNECTION_LIMIT:
        return xstrdup("close some; below 10,000, raise the limit on open files: ulimit -Hn");
    case REASON_REQUEST_LIMIT:
    case REASON_QUERY_LIMIT:
        return xstrdup("make fewer at a time, or spread the work over more sandboxes");
    case REASON_UNDELIVERED:
        return xstrdup("that data is lost. Have the command wait for the server before it exits");
    case REASON_IDLE:
        return xstrdup("connect again, or send something at least once a day");
    case REASON_LOG_LIMIT:
        return xstrdup("start the sandbox with a higher --log-limit");
    case REASON_LOG_FAILED:
        return xstrdup("make room for the log");
    default:
        return xstrdup(record_is_failure(record) ? "the policy allows it; check the server and the "
                                                   "host's network"
                                                 : "no rule can allow this");
    }
}

char *record_advise(const struct record *record)
{
    AUTO_FREE char *advice = advise(record);
    return text_printable(advice);
}

static char *advise_removal(const struct record *record, const char *key)
{
    const struct rule *rule = record->rule;
    if (rule->access != ACCESS_READ)
        return xformat("to send it, take `%s` out of the rule for %s at %s", key,
                       rule->pattern.text, rule->origin);
    AUTO_FREE char *write = advise_change(record, "access: write");
    return xformat("%s, and no `%s`", write, key);
}

static char *advise_keeping(const struct record *record)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < record->dropped.count; i++)
        if (record->dropped.items[i].cause == DROP_READ)
            strings_add(&names, record->dropped.items[i].name);
    AUTO_FREE char *advice = advise_choices(record, "headers", &record->rule->headers, &names);
    return xformat("%s%s", advice,
                   rule_is_closed(record->rule)
                       ? ". A header with any value opens the lock, so list its values"
                       : "");
}

static char *advise_drop(const struct record *record, enum drop_cause cause)
{
    AUTO_FREE char *host = format_host(record);
    AUTO_FREE char *write = advise_change(record, "access: write");
    switch (cause) {
    case DROP_READ:
        return advise_keeping(record);
    case DROP_READ_LOGIN:
        return xformat("%s; or let the proxy log in, with a `credential` in the rule", write);
    case DROP_CREDENTIAL:
        return advise_removal(record, "credential");
    case DROP_METHODS:
        return advise_removal(record, "methods");
    case DROP_PATHS:
        return advise_removal(record, "paths");
    case DROP_PLAIN_HTTP:
        return xstrdup("the secret is sent only over TLS: use https://");
    case DROP_ROUTING:
        return xstrdup("no rule passes it while the host has several rules, or deny has its paths");
    case DROP_OTHER_HOST:
        return xformat("only a tunnel passes it: replace the rule at %s with {%s}",
                       record->rule->origin, host);
    default:
        return xstrdup(write);
    }
}

char *record_advise_drop(const struct record *record, enum drop_cause cause)
{
    AUTO_FREE char *advice = advise_drop(record, cause);
    return text_printable(advice);
}

void dropped_add(struct dropped *dropped, const char *name, enum drop_cause cause)
{
    struct drop drop = {.cause = (uint8_t)cause}, *harmless = NULL;
    text_copy(drop.name, sizeof drop.name, name);
    text_map(drop.name, tolower);
    for (struct drop *item = dropped->items; item < dropped->items + dropped->count; item++) {
        if (item->cause == DROP_HARMLESS)
            harmless = item;
        if (!text_equal(item->name, drop.name))
            continue;
        if (item->cause == DROP_HARMLESS)
            *item = drop;
        return;
    }
    if (dropped->count < DROPPED_MAX) {
        dropped->items[dropped->count++] = drop;
        return;
    }
    dropped->more = true;
    if (harmless && cause != DROP_HARMLESS)
        *harmless = drop;
}
