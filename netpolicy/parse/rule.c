#include "netpolicy/parse/parse.h"

#include "base/text.h"
#include "netpolicy/request.h"
#include "netpolicy/services.h"

#include <strings.h>
#include <sys/param.h>

static bool read_host(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    uint16_t port;
    if (!pattern_parse_pasted(&rule->pattern, text, &port, error))
        return false;
    if (pattern_is_url(text))
        rule_add_port(rule, port);
    else if (port)
        return fail(error, "host takes no port. Write host: %s and ports: [%u]", rule->pattern.text,
                    port);
    if (rule->pattern.kind == PATTERN_CIDR)
        return fail(error,
                    "host takes a name. For an address, write cidr: %s and "
                    "access: tcp",
                    rule->pattern.text);
    return true;
}

static bool read_cidr(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    struct cidr cidr;
    if (!pattern_parse_range(&cidr, text, error) ||
        !pattern_parse(&rule->pattern, text, NULL, error))
        return false;
    rule->access = ACCESS_TCP;
    return true;
}

static bool read_access(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    for (enum access access = ACCESS_TUNNEL; access <= ACCESS_TCP; access++) {
        if (strcasecmp(text, access_name(access)) == 0) {
            rule->access = access;
            return true;
        }
    }
    return fail(error, "access is tunnel, read, write or tcp, not \"%s\"", text);
}

/* A list may hold every port, so its repeats are not looked for in the rule. */
struct port_list {
    struct rule *rule;
    uint8_t seen[(UINT16_MAX + 1) / NBBY];
};

static bool add_port(void *into, const char *text, struct error *error)
{
    struct port_list *list = into;
    uint16_t port;
    if (!policy_read_port(&port, text, error))
        return false;
    uint8_t *seen = &list->seen[port / NBBY], bit = (uint8_t)(1U << port % NBBY);
    if (!(*seen & bit))
        *APPEND(list->rule->ports, list->rule->port_count) = port;
    *seen |= bit;
    return true;
}

static bool read_ports(void *into, const struct node *value, struct error *error)
{
    struct rule *rule = into;
    struct port_list list = {.rule = rule};
    uint16_t of_url = rule->port_count ? rule->ports[0] : 0;
    rule->port_count = 0;
    return node_read_texts(value, "ports", add_port, &list, error) &&
           (!of_url || rule_has_port(rule, of_url) ||
            fail_at(error, value,
                    "the URL in host means port %u, which ports leaves out. Write the host alone",
                    of_url));
}

static bool add_range(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    return pattern_parse_range(APPEND(rule->resolves_to, rule->resolves_to_count), text, error);
}

static bool read_ech(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    rule->ech_allowed = strcasecmp(text, "allow") == 0;
    return rule->ech_allowed || strcasecmp(text, "deny") == 0 ||
           fail(error, "ech is allow or deny, not \"%s\"", text);
}

static bool read_accept(void *into, const struct node *value, struct error *error)
{
    return acceptance_parse(&((struct rule *)into)->accept, value, error);
}

bool rule_parse_short(struct rule *rule, const char *text, struct error *error)
{
    uint16_t port;
    if (!pattern_parse(&rule->pattern, text, &port, error))
        return false;
    if (port)
        rule_add_port(rule, port);
    bool web = port == 0 || port == 80 || port == 443;
    rule->access = web && rule->pattern.kind != PATTERN_CIDR ? ACCESS_TUNNEL : ACCESS_TCP;
    return true;
}

/* A URL says that the port speaks HTTP, so it is a tunnel on any port. */
static bool read_short(struct rule *rule, const char *text, struct error *error)
{
    uint16_t port;
    if (!pattern_is_url(text))
        return rule_parse_short(rule, text, error);
    if (!pattern_parse_pasted(&rule->pattern, text, &port, error))
        return false;
    rule_add_port(rule, port);
    rule->access = rule->pattern.kind == PATTERN_CIDR ? ACCESS_TCP : ACCESS_TUNNEL;
    return true;
}

static bool read_preset(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    (void)error;
    rule->access = ACCESS_READ;
    text_replace(&rule->preset, xstrdup(text));
    return true;
}

bool rule_parse_keys(struct rule *rule, const struct node *node, struct error *error)
{
    static const struct field fields[] = {
        {"host", .text = read_host},
        {"cidr", .text = read_cidr},
        {"preset", .text = read_preset},
        {"access", .text = read_access},
        {"ports", .read = read_ports},
        {"resolves_to", .texts = add_range},
        {"ech", .text = read_ech},
        {"srv", .texts = rule_add_service},
        {"methods", .texts = rule_add_method},
        {"paths", .texts = rule_add_path},
        {"grammar", .texts = rule_add_grammar},
        {"query", .read = rule_read_query},
        {"headers", .read = rule_read_headers},
        {"lock", .read = rule_read_lock},
        {"max_sent", .read = rule_read_max_sent},
        {"credential", .read = rule_read_credential},
        {"protocol", .texts = rule_add_protocol},
        {"refs", .texts = rule_add_ref},
        {"delete", .text = rule_read_delete},
        {"body", .read = rule_read_body},
        {"accept", .read = read_accept},
    };
    return node_read_map(node, "a rule", fields, COUNT(fields), rule, error);
}

bool rule_parse(struct rule *rule, const struct node *node, struct error *error)
{
    if (node->kind == NODE_TEXT)
        return read_short(rule, node->text, error) || fail_place(error, node);
    if (node->kind == NODE_EMPTY)
        return fail_at(error, node, "this entry is empty. Name a host, or remove it");
    if (node_get(node, "host") && node_get(node, "cidr"))
        return fail_at(error, node,
                       "a rule takes host or cidr, not both. To confine a name to a "
                       "range, use resolves_to");
    if (!rule_parse_keys(rule, node, error))
        return false;
    return rule->pattern.text || fail_at(error, node, "this rule names nothing. Add host or cidr");
}

/* Takes the parts of the rule that a denial has. */
static bool add_denial(struct policy *policy, struct rule *keys, const struct node *node,
                       struct error *error)
{
    bool whole = !keys->methods.count && !keys->paths.count;
    if (!keys->pattern.text)
        return fail_at(error, node, "this entry of deny names nothing. Add host");
    if (whole && node_get(node, "ports"))
        return fail_at(error, node,
                       "deny takes ports only with paths or methods. To close a port, leave it out "
                       "of the host's rule");
    struct request_denial denial = {keys->pattern, keys->ports, keys->port_count, keys->methods,
                                    .paths = keys->paths};
    if (whole) {
        policy_add_denial(policy, pattern_copy(&keys->pattern));
        return true;
    }
    *keys = (struct rule){0};
    denial.origin = node_place(node);
    return policy_add_request_denial(policy, denial, error);
}

bool denial_parse_keys(struct policy *policy, const struct node *node, struct error *error)
{
    static const struct field fields[] = {{"host", .text = read_host},
                                          {"ports", .read = read_ports},
                                          {"methods", .texts = rule_add_method},
                                          {"paths", .texts = rule_add_path}};
    struct rule *keys = xalloc(sizeof *keys);
    bool added = node_read_map(node, "an entry of deny", fields, COUNT(fields), keys, error) &&
                 add_denial(policy, keys, node, error);
    rule_free(keys);
    return added;
}
