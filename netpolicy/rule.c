#include "netpolicy/rule.h"

#include "base/text.h"
#include "netpolicy/acceptance.h"
#include "netpolicy/path.h"
#include "netpolicy/scope.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *const protocol_names[PROTOCOLS] = {[PROTOCOL_GIT_FETCH] = "git-fetch",
                                               [PROTOCOL_OCI_PULL] = "oci-pull",
                                               [PROTOCOL_GO_MODULES] = "go-modules",
                                               [PROTOCOL_GIT_PUSH] = "git-push",
                                               [PROTOCOL_GRAPHQL_QUERY] = "graphql-query"};

void rule_add_port(struct rule *rule, uint16_t port)
{
    if (!rule_has_port(rule, port))
        *APPEND(rule->ports, rule->port_count) = port;
}

bool rule_has_port(const struct rule *rule, uint16_t port)
{
    for (size_t i = 0; i < rule->port_count; i++)
        if (rule->ports[i] == port)
            return true;
    return false;
}

bool rule_has_protocol(const struct rule *rule)
{
    return memchr(rule->protocols, true, sizeof rule->protocols);
}

/* Only the first two are grants. The others are limits. */
bool rule_has_protocols_of(const struct rule *rule, const struct rule *other)
{
    for (enum protocol protocol = 0; protocol <= PROTOCOL_OCI_PULL; protocol++)
        if (other->protocols[protocol] && !rule->protocols[protocol])
            return false;
    return true;
}

static bool check_openable(const struct cidr *cidr, struct error *error)
{
    enum scope scope = scope_of_range(cidr);
    if (scope == SCOPE_PUBLIC || scope == SCOPE_PRIVATE)
        return true;
    if (scope == SCOPE_LOOPBACK)
        return fail(error,
                    "no rule can open %s: it is loopback, and the sandbox has its own. For a port "
                    "of the host's, write host_port: PORT under allow in a policy file",
                    cidr_format(cidr).text);
    return fail(error, "no rule can open %s: %s. Remove it", cidr_format(cidr).text,
                reason_meaning(scope_reason(scope)));
}

bool rule_allows_method(const struct rule *rule, const char *method)
{
    if (rule->methods.count)
        return strings_contain(&rule->methods, method);
    if (rule->protocols[PROTOCOL_GRAPHQL_QUERY])
        return text_listed(method, (const char *const[]){"GET", "HEAD", "POST", NULL});
    return !rule_rebuilds(rule) || text_equal(method, "GET") || text_equal(method, "HEAD");
}

bool rule_allows_ref(const struct rule *rule, const char *ref)
{
    for (size_t i = 0; i < rule->refs.count; i++)
        if (glob_matches(rule->refs.items[i], ref, "/"))
            return true;
    return rule->refs.count == 0;
}

/* Go folds these two letters into ASCII, and Java and .NET the other two. */
char *body_fold(const char *text)
{
    static const struct {
        const char *letter;
        char plain;
    } letters[] = {{"\u017f", 's'}, {"\u212a", 'k'}, {"\u0130", 'i'}, {"\u0131", 'i'}};
    char *folded = xalloc(strlen(text) + 1), *out = folded;
    text += strspn(text, " ");
    while (*text) {
        size_t i = isascii(*text) ? COUNT(letters) : 0;
        while (i < COUNT(letters) && !text_starts(text, letters[i].letter))
            i++;
        *out++ = (char)(i < COUNT(letters) ? letters[i].plain : tolower((uint8_t)*text));
        text += i < COUNT(letters) ? strlen(letters[i].letter) : 1;
    }
    while (out > folded && out[-1] == ' ')
        *--out = '\0';
    return folded;
}

bool body_rule_allows(const struct body_rule *entry, const char *text)
{
    AUTO_FREE char *folded = entry->deny.count ? body_fold(text) : NULL;
    for (size_t i = 0; i < entry->deny.count; i++) {
        AUTO_FREE char *pattern = body_fold(entry->deny.items[i]);
        if (text_matches(pattern, folded))
            return false;
    }
    for (size_t i = 0; i < entry->allow.count; i++)
        if (text_matches(entry->allow.items[i], text))
            return true;
    return entry->allow.count == 0;
}

static const char *find_inspecting_key(const struct rule *rule)
{
    if (rule->methods.count)
        return "methods";
    if (rule->paths.count)
        return "paths";
    if (rule->query.count)
        return "query";
    return rule->credential.header ? "credential" : NULL;
}

static const char *find_reading_key(const struct rule *rule)
{
    for (enum protocol protocol = 0; protocol < PROTOCOL_GIT_PUSH && !rule->learns; protocol++)
        if (rule->protocols[protocol] &&
            !(protocol == PROTOCOL_GIT_FETCH && rule->protocols[PROTOCOL_GIT_PUSH]))
            return "protocol";
    if (rule->grammar.count)
        return "grammar";
    if (rule->headers.count)
        return "headers";
    return rule->locked ? "lock" : NULL;
}

static bool check_scope_of_writes(const struct rule *rule, struct error *error)
{
    bool pushes = rule->protocols[PROTOCOL_GIT_PUSH];
    bool graphql = rule->protocols[PROTOCOL_GRAPHQL_QUERY];
    const char *key = pushes ? "git-push" : graphql ? "graphql-query" : "body";
    if ((pushes || rule_checks_json(rule)) && rule->access != ACCESS_WRITE)
        return fail(error, "%s applies only to access: write. Add that, or remove it", key);
    if ((rule->refs.count || rule->deletes_refs) && !pushes)
        return fail(error, "refs and delete apply only to a push. Add protocol: git-push");
    if (pushes && (rule_checks_json(rule) || rule->methods.count))
        return fail(error, "git-push knows its own methods and bodies. Give methods, body and "
                           "graphql-query another rule, with other paths");
    if (graphql && !rule->paths.count)
        return fail(error, "graphql-query needs the path of the service. Add paths: [/graphql]");
    return true;
}

static bool check_inspection(const struct rule *rule, struct error *error)
{
    const char *key = find_inspecting_key(rule);
    if (key && !rule_is_inspected(rule))
        return fail(
            error, "%s needs the requests to be inspected. Add access: read or access: write", key);
    if ((key = find_reading_key(rule)) && rule->access != ACCESS_READ)
        return fail(error, "%s applies only to access: read. Add that, or remove it", key);
    if (rule->credential.header && rule->pattern.kind != PATTERN_EXACT)
        return fail(error, "a credential goes to one exact host. Name it in place of %s",
                    rule->pattern.text);
    for (size_t i = 0; rule->access == ACCESS_READ && i < rule->methods.count; i++)
        if (!text_listed(rule->methods.items[i],
                         (const char *const[]){"GET", "HEAD", "OPTIONS", NULL}))
            return fail(error, "%s is not a way of reading. Write access: write",
                        rule->methods.items[i]);
    return true;
}

bool rule_finish(struct rule *rule, struct error *error)
{
    if (rule->port_count == 0) {
        rule_add_port(rule, 80);
        rule_add_port(rule, 443);
    }
    if (rule_has_port(rule, DNS_PORT))
        return fail(error, "port 53 cannot be allowed, because the gateway answers it. Remove it: "
                           "allowed names resolve without it");
    if (rule->ech_allowed && rule->access != ACCESS_TUNNEL)
        return fail(error, "ech applies only to access: tunnel. Remove it");
    if (rule->services.count && rule->locked)
        return fail(error, "a lock fixes all that is sent, and srv adds lookups. Remove one");
    if (!check_scope_of_writes(rule, error) || !check_inspection(rule, error))
        return false;
    for (size_t i = 0; i < rule->resolves_to_count; i++)
        if (!check_openable(&rule->resolves_to[i], error))
            return false;
    if (rule->pattern.kind != PATTERN_CIDR)
        return true;
    if (rule->access != ACCESS_TCP)
        return fail(error, "an address has no name to check. Use the host's name, or access: tcp");
    if (rule->resolves_to_count || rule->services.count)
        return fail(error, "%s applies only to a host name. Remove it",
                    rule->services.count ? "srv" : "resolves_to");
    return check_openable(&rule->pattern.cidr, error);
}

static bool has_wildcard(const struct strings *patterns, const char *wildcards)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (patterns->items[i][0] == '/' && strpbrk(patterns->items[i], wildcards))
            return true;
    return patterns->count == 0;
}

bool rule_has_free_paths(const struct rule *rule)
{
    return !rule->locked && has_wildcard(&rule->paths, "*") && has_wildcard(&rule->grammar, "*?");
}

bool rule_names_loopback(const struct rule *rule)
{
    if (rule->pattern.kind == PATTERN_CIDR || rule->resolves_to_count)
        return false;
    return name_is_loopback(rule->pattern.name);
}

const char *access_name(enum access access)
{
    static const char *const names[] = {[ACCESS_TUNNEL] = "tunnel",
                                        [ACCESS_READ] = "read",
                                        [ACCESS_WRITE] = "write",
                                        [ACCESS_TCP] = "tcp"};
    return names[access];
}

void rule_free(struct rule *rule)
{
    pattern_free(&rule->pattern);
    free(rule->ports);
    free(rule->resolves_to);
    strings_free(&rule->services);
    strings_free(&rule->methods);
    strings_free(&rule->paths);
    strings_free(&rule->grammar);
    strings_free(&rule->query);
    strings_free(&rule->headers);
    strings_free(&rule->lock_files);
    free(rule->preset);
    free(rule->readers);
    free(rule->label);
    strings_free(&rule->mistakes);
    strings_free(&rule->refs);
    for (size_t i = 0; i < rule->body_count; i++) {
        free(rule->body[i].at);
        free(rule->body[i].unless_false);
        strings_free(&rule->body[i].allow);
        strings_free(&rule->body[i].deny);
    }
    free(rule->body);
    credential_source_free(&rule->credential);
    acceptance_free(&rule->accept);
    free(rule->origin);
    free(rule);
}

void acceptance_free(struct acceptance *acceptance)
{
    free(acceptance->owner);
    free(acceptance->reason);
}

void probe_acceptance_free(struct probe_acceptance *entry)
{
    free(entry->probe);
    free(entry->origin);
    acceptance_free(&entry->accept);
    free(entry);
}
