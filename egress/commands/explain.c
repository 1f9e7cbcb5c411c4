/* The matcher decides, or for a request the proxy does. This file only words the decision. */
#include "audit/fix.h"
#include "base/net/head.h"
#include "base/text.h"
#include "egress/commands/commands.h"
#include "egress/commands/explain_url.h"
#include "egress/sandbox/proxy_process.h"
#include "netpolicy/parse/source.h"
#include "netpolicy/request.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char explain_help[] =
    "Usage: egress explain [POLICY] [--method METHOD] URL\n\n"
    "Says whether a sandbox could reach a URL, which rule decides, and why. It uses no network.\n"
    "URL starts with https, http, wss, ws, ssh, git or tcp, or is just HOST[:PORT].\n\n"
    "  --method METHOD       the request's method, in place of GET\n\n" POLICY_FLAGS_HELP "\n"
    "Exit status: 0 if it is allowed, or 1 if it is denied, or 2 for bad input.\n\n"
    "Examples:\n"
    "  egress explain -p policy.yaml https://api.example.com/v1/messages --method POST\n"
    "  egress explain --allow git.example.com:22 ssh://git.example.com\n";

PRINTF(2, 3) static void say(const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xformat_list(format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(text);
    printf("%-9s%s\n", label, printable);
}

/* The first request of a fresh sandbox, to which no server has issued anything yet. */
static bool inspect(struct policy *policy, const struct asked *asked, const char *method,
                    struct record *record, struct error *error)
{
    AUTO_MESSAGE struct control_message request = control_message(CONTROL_EXPLAIN);
    AUTO_MESSAGE struct control_message reply = control_message(CONTROL_FAILED);
    struct explanation explanation = {asked->target, method, asked->path, asked->secure,
                                      .websocket = asked->websocket};
    struct proxy_process proxy;
    text_format(record->request, sizeof record->request, "%s %.*s", method,
                (int)strcspn(asked->path, "?"), asked->path);
    wire_explanation(&(struct wire){.out = &request.body}, &explanation);
    bool answered = proxy_process_spawn(&proxy, false, NULL, error) &&
                    control_attach_policy(&request, policy, error) &&
                    proxy_process_call(&proxy, &request, &reply, error);
    proxy_process_free(&proxy);
    struct wire wire = wire_reading(&reply.body);
    wire_explanation(&wire, &explanation);
    record->reason = explanation.reason;
    record->rule = policy_decide_request(policy, &asked->target, method, asked->path).rule;
    text_copy(record->detail, sizeof record->detail, explanation.detail ? explanation.detail : "");
    return answered;
}

static bool decide(struct policy *policy, const struct asked *asked, const char *method,
                   struct record *record, struct error *error)
{
    struct decision decision = policy_decide(policy, &asked->target);
    const struct rule *rule = decision.rule;
    *record =
        (struct record){decision.reason, asked->http ? "http" : "tcp", asked->target, .rule = rule};
    if (decision.reason != REASON_ALLOWED || rule->access == ACCESS_TCP)
        return true;
    bool seen = rule_is_inspected(rule) || !asked->secure;
    if (!asked->http || (seen && text_equal(method, "CONNECT")))
        record->reason = REASON_BAD_REQUEST;
    else if (rule_is_inspected(rule))
        return inspect(policy, asked, method, record, error);
    return true;
}

static void say_rule(const struct policy *policy, const struct record *record)
{
    const struct rule *rule = record->rule;
    enum reason reason = record->reason;
    static const char *const matches[] = {
        [PATTERN_EXACT] = "it names the host exactly",
        [PATTERN_ONE_LABEL] = "no exact name has this port, and * comes before **",
        [PATTERN_ANY_LABELS] = "it has the longest suffix that matches on this port",
        [PATTERN_CIDR] = "it has the longest prefix that matches on this port"};
    AUTO_BUFFER struct buffer ports = {0};
    for (size_t i = 0; i < rule->port_count; i++)
        buffer_format(&ports, "%s%u", i ? ", " : "", rule->ports[i]);
    say(reason == REASON_PORT ? "nearest" : "rule", "%s, access %s, port%s %s, from %s%s",
        rule->pattern.text, access_name(rule->access), rule->port_count == 1 ? "" : "s",
        buffer_text(&ports), rule->from_preset ? "a preset: " : "", rule->origin);
    if (reason != REASON_PORT)
        say("chosen", "%s", matches[rule->pattern.kind]);
    size_t siblings = policy_siblings(policy, rule, record->target.port).count;
    if (siblings > 1 && reason != REASON_PORT)
        say("chosen", "of the host's %zu rules, its paths and methods come closest", siblings);
}

static void say_refs(const struct rule *rule)
{
    AUTO_BUFFER struct buffer refs = {0};
    for (size_t i = 0; i < rule->refs.count; i++)
        buffer_format(&refs, "%s%s", i ? ", " : "", rule->refs.items[i]);
    if (refs.length)
        say("unless", "the push changes a ref outside %s", buffer_text(&refs));
    if (!rule->deletes_refs)
        say("unless", "the push deletes a ref");
}

/* What only a real connection can show. */
static void say_conditions(const struct rule *rule, const struct asked *asked)
{
    if (rule->pattern.kind == PATTERN_CIDR && !cidr_is_single(&rule->pattern.cidr))
        say("unless", "the address is the host's own");
    else if (rule->pattern.kind != PATTERN_CIDR)
        say("unless", "the name resolves only to addresses that are %s",
            rule->resolves_to_count ? "denied, or outside resolves_to" : "denied, or not public");
    if (rule->locked)
        say("unless", "it has been fetched as often as the lock allows");
    if (rule->max_sent)
        say("unless", "the rule's max_sent is used up");
    if (rule_fetches_git(rule) && text_ends(asked->path, GIT_FETCH_PATH))
        say("unless", "its body is not a fetch%s",
            rule->locked ? " of commits that the lock or the server named" : "");
    if (rule->protocols[PROTOCOL_GIT_PUSH] && strstr(asked->path, &GIT_PUSH_PATH[1]))
        say_refs(rule);
    if (rule->protocols[PROTOCOL_GRAPHQL_QUERY])
        say("unless", "its body is not a GraphQL query");
    for (size_t i = 0; i < rule->body_count; i++)
        say("unless", "its JSON has a value at %s that `body` does not allow", rule->body[i].at);
    if (rule->credential.header)
        say("note", "the rule's credential is %s",
            asked->secure ? "added" : "not sent without TLS");
}

static void say_refusal(const struct policy *policy, const struct record *record)
{
    AUTO_FREE char *advice = fix_propose(record);
    for (size_t i = 0; record->reason == REASON_DENY_LISTED && i < policy->denied_count; i++)
        if (pattern_matches(&policy->denied[i], &record->target))
            say("deny", "%s, which wins over every rule", policy->denied[i].text);
    if (record->rule && record->rule->access == ACCESS_READ &&
        (record->reason == REASON_QUERY || record->reason == REASON_PATH_TOO_LONG ||
         record->reason == REASON_GRAMMAR))
        say("unless", "a server has sent the sandbox to this URL");
    if (record->reason == REASON_UNLOCKED)
        say("unless", "a locked URL has redirected to it, or is an index that links to it");
    say("fix", "%s", advice);
}

/* Loopback never reaches the proxy, but for the ports that it relays there. */
static bool explain_loopback(const struct policy *policy, const struct target *target)
{
    const struct port_rule *rule =
        port_rule_find(policy->host_ports, policy->host_port_count, target->port);
    say(rule ? "allowed" : "denied", "%s", target_format(target).text);
    if (rule) {
        say("rule", "host_port %u, from %s", rule->port, rule->origin);
    } else {
        say("reason", "%s: it stays inside the sandbox", reason_code(REASON_LOOPBACK));
        AUTO_FREE char *fix =
            fix_propose(&(struct record){REASON_LOOPBACK, "tcp", .target = *target});
        say("fix", "%s", fix);
    }
    return rule != NULL;
}

static bool explain(const struct policy *policy, const struct asked *asked, struct record record)
{
    const char *host = asked->target.name.text;
    struct address_text address = address_format(&asked->target.address);
    if (text_listed(*host ? host : address.text,
                    (const char *const[]){"localhost", "127.0.0.1", "::1", NULL}))
        return explain_loopback(policy, &asked->target);
    bool allowed = record.reason == REASON_ALLOWED;
    AUTO_FREE char *cause = record_explain(&record);
    say(allowed ? "allowed" : "denied", "%s%s%s", target_format(&record.target).text,
        *record.request ? ", " : "", record.request);
    say("reason", "%s: %s", reason_code(record.reason), cause);
    if (record.rule)
        say_rule(policy, &record);
    if (allowed && record.rule)
        say_conditions(record.rule, asked);
    else
        say_refusal(policy, &record);
    return allowed;
}

static bool read_method(const char *given, char **method, struct error *error)
{
    *method = text_map(xstrdup(given ? given : "GET"), toupper);
    return http_is_token(*method, strlen(*method)) ||
           fail(error, "--method takes a word such as POST, not \"%s\"", given);
}

int explain_main(struct args *args)
{
    struct policy_source source = {0};
    struct policy policy;
    struct asked asked = {0};
    struct record record;
    struct error error;
    const char *url = NULL, *given = NULL;
    AUTO_FREE char *method = NULL;
    policy_init(&policy);
    while (args_more(args))
        if (!policy_source_flag(&source, args) && !args_once(args, "--method", &given) &&
            !args_word(args, &url))
            args_reject(args);
    bool ready = args_finish(args, &error) &&
                 (url || fail(&error, "give a URL. See egress explain --help")) &&
                 read_method(given, &method, &error) && asked_parse(&asked, url, &error) &&
                 policy_source_load(&source, &policy, &error) &&
                 decide(&policy, &asked, method, &record, &error);
    int status = ready ? !explain(&policy, &asked, record) : error_exit(&error, EXIT_USAGE);
    if (ready && !source.files.count && !policy.rule_count)
        say("note", "no policy was given, and none is picked up implicitly. Add -p FILE");
    free(asked.path);
    policy_free(&policy);
    policy_source_free(&source);
    return status;
}
