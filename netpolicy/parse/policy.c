#include "netpolicy/parse/parse.h"

#include "base/text.h"
#include "netpolicy/lock/load.h"
#include "netpolicy/presets/preset.h"
#include "netpolicy/request.h"
#include "netpolicy/scope.h"

static bool check_version(const struct node *value, struct error *error)
{
    if (!node_expect_text(value, "version", error))
        return false;
    return text_equal(value->text, "1") ||
           fail_at(error, value,
                   "this release reads policies of version 1, not \"%s\". Write "
                   "version: 1, or upgrade",
                   value->text);
}

static bool read_entry(void *into, const struct node *entry, struct error *error)
{
    struct policy *policy = into;
    const struct node *preset = node_get(entry, "preset");
    AUTO_FREE char *origin = node_place(entry);
    if (node_get(entry, "host_port"))
        return host_port_parse(policy, entry, error);
    if (preset && !node_get(entry, "host") && !node_get(entry, "cidr"))
        return node_expect_text(preset, "preset", error) &&
               preset_add(policy, preset->text, origin, entry, error);
    struct rule *rule = xalloc(sizeof *rule);
    rule->origin = xstrdup(origin);
    if (rule_parse(rule, entry, error) &&
        (!preset || preset_shape_mirror(policy, rule, error) || fail_place(error, preset)))
        return policy_add_rule(policy, rule, error);
    rule_free(rule);
    return false;
}

bool denial_parse(struct pattern *pattern, const char *text, struct error *error)
{
    if (!pattern_parse_pasted(pattern, text, NULL, error))
        return false;
    if (pattern->kind == PATTERN_CIDR &&
        address_unmap(&pattern->cidr.address).family != pattern->cidr.address.family) {
        pattern_free(pattern);
        return fail(error, "\"%s\" is a mapped address, which would deny nothing. Write it as IPv4",
                    text);
    }
    return true;
}

static bool read_denial(void *into, const struct node *entry, struct error *error)
{
    struct pattern pattern;
    if (entry->kind == NODE_MAP)
        return denial_parse_keys(into, entry, error);
    if (!node_expect_text(entry, "an entry of deny", error))
        return false;
    if (!denial_parse(&pattern, entry->text, error))
        return fail_place(error, entry);
    policy_add_denial(into, pattern);
    return true;
}

static bool read_accept(void *into, const struct node *value, struct error *error)
{
    /* A rule's own `accept` that has lost its indentation lands here. */
    if (value->kind == NODE_MAP && !node_get(value, "probe"))
        return fail_at(error, value,
                       "this accept is not inside a rule. Indent it under the rule whose risk it "
                       "accepts, or make it a list of {probe, owner, until, reason}");
    return node_read_list(value, "accept", probe_acceptance_parse, into, error);
}

/* In JSON, this is how an editor finds the schema. */
static bool read_schema(void *into, const struct node *value, struct error *error)
{
    (void)into;
    return node_expect_text(value, "$schema", error);
}

static bool read_pinned_range(struct policy *policy, enum family family, const struct node *value,
                              struct error *error)
{
    static const uint8_t longest[] = {[IPV4] = 16, [IPV6] = 96};
    struct cidr cidr;
    if (!node_expect_text(value, "a pinned range", error))
        return false;
    if (!pattern_parse_range(&cidr, value->text, error))
        return fail_place(error, value);
    size_t count;
    const struct scope_range *ranges = scope_ranges(&count);
    bool is_public = scope_of(&cidr.address) == SCOPE_PUBLIC;
    for (size_t i = 0; i < count; i++)
        is_public &= !cidr_covers(&cidr, &ranges[i].cidr);
    if (family_of(&cidr.address) != family || cidr.prefix > longest[family] ||
        (!is_public && scope_of_range(&cidr) != SCOPE_PRIVATE))
        return fail_at(
            error, value,
            "the pinned range must be /%u or larger, and all private or all public, like %s",
            longest[family], cidr_format(&policy->pinned[family]).text);
    for (size_t i = 0; i < count; i++)
        if (ranges[i].scope == SCOPE_METADATA && cidr_covers(&cidr, &ranges[i].cidr))
            return fail_at(error, value,
                           "the pinned range holds the metadata service at %s. "
                           "Choose another",
                           cidr_format(&ranges[i].cidr).text);
    policy->pinned[family] = cidr;
    return true;
}

static bool read_pinned_ipv4(void *into, const struct node *value, struct error *error)
{
    return read_pinned_range(into, IPV4, value, error);
}

static bool read_pinned_ipv6(void *into, const struct node *value, struct error *error)
{
    return read_pinned_range(into, IPV6, value, error);
}

static bool read_pinned(void *into, const struct node *value, struct error *error)
{
    static const struct field fields[] = {{"ipv4", .read = read_pinned_ipv4},
                                          {"ipv6", .read = read_pinned_ipv6}};
    return node_read_map(value, "pinned", fields, COUNT(fields), into, error);
}

bool policy_read(struct policy *policy, const struct node *root, struct error *error)
{
    static const struct field fields[] = {
        {.key = "version"},
        {"pinned", .read = read_pinned},
        {"allow", .each = read_entry},
        {"deny", .each = read_denial},
        {"inbound", .each = inbound_parse},
        {"accept", .read = read_accept},
        {"sandbox", .read = sandbox_keys_parse},
        {"$schema", .read = read_schema},
    };
    if (root->kind != NODE_TEXT && root->count == 0)
        return true;
    if (root->kind != NODE_MAP)
        return fail_at(error, root,
                       "a policy starts with `version: 1`, and lists its hosts under "
                       "`allow:`");
    /* A newer version has keys that this one lacks, and the version is then the better message. */
    const struct node *version = node_get(root, "version");
    return (!version || check_version(version, error)) &&
           node_read_map(root, "a policy", fields, COUNT(fields), policy, error);
}

bool policy_settle(struct policy *policy, struct error *error)
{
    if (!presets_settle(policy, error))
        return false;
    siblings_label(policy);
    return policy_check_request_denials(policy, error) && locks_load(policy, error);
}

bool policy_parse(struct policy *policy, const char *file, const void *text, size_t size,
                  struct error *error)
{
    AUTO_NODE struct node root = {0};
    return document_parse(&root, file, text, size, NULL, error) &&
           policy_read(policy, &root, error);
}
