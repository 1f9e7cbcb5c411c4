#include "netpolicy/parse.h"

#include "base/text.h"
#include "netpolicy/preset.h"
#include "netpolicy/scope.h"

static bool read_version(void *into, const struct node *value, struct error *error)
{
    (void)into;
    if (!node_expect_text(value, "version", error))
        return false;
    return text_equal(value->text, "1") ||
           fail_at(error, value,
                   "this release reads policies of version 1, not \"%s\". Write "
                   "version: 1, or upgrade",
                   value->text);
}

static bool expect_list(const struct node *value, const char *key, struct error *error)
{
    return value->kind == NODE_LIST || value->kind == NODE_EMPTY ||
           fail_at(error, value, "%s must be a list. Start each entry with a dash and a space",
                   key);
}

static bool read_entry(struct policy *policy, const struct node *entry, struct error *error)
{
    const struct node *preset = node_get(entry, "preset");
    AUTO_FREE char *origin = node_place(entry);
    if (node_get(entry, "host_port"))
        return host_port_parse(policy, entry, error);
    if (preset && entry->count == 2)
        return node_expect_text(preset, "preset", error) &&
               preset_add(policy, preset->text, origin, error);
    struct rule *rule = xalloc(sizeof *rule);
    rule->origin = xstrdup(origin);
    if (rule_parse(rule, entry, error))
        return policy_add_rule(policy, rule, error);
    rule_free(rule);
    return false;
}

static bool read_allow(void *into, const struct node *value, struct error *error)
{
    if (!expect_list(value, "allow", error))
        return false;
    for (size_t i = 0; i < value->count; i++)
        if (!read_entry(into, &value->items[i], error))
            return false;
    return true;
}

static bool read_inbound(void *into, const struct node *value, struct error *error)
{
    if (!expect_list(value, "inbound", error))
        return false;
    for (size_t i = 0; i < value->count; i++)
        if (!inbound_parse(into, &value->items[i], error))
            return false;
    return true;
}

static bool add_denial(void *into, const char *text, struct error *error)
{
    struct pattern pattern;
    if (!pattern_parse(&pattern, text, NULL, error))
        return false;
    if (pattern.kind == PATTERN_CIDR &&
        address_unmap(&pattern.cidr.address).family != pattern.cidr.address.family) {
        pattern_free(&pattern);
        return fail(error, "\"%s\" is a mapped address, which would deny nothing. Write it as IPv4",
                    text);
    }
    policy_add_denial(into, pattern);
    return true;
}

static bool read_deny(void *into, const struct node *value, struct error *error)
{
    return expect_list(value, "deny", error) &&
           (value->count == 0 ||
            node_read_texts(value, "an entry of deny", add_denial, into, error));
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
    if (family_of(&cidr.address) != family || cidr.prefix > longest[family] ||
        scope_of_range(&cidr) != SCOPE_PRIVATE)
        return fail_at(error, value, "the pinned range must be private and /%u or larger, like %s",
                       longest[family], cidr_format(&policy->pinned[family]).text);
    size_t count;
    const struct scope_range *ranges = scope_ranges(&count);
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
    static const struct field fields[] = {{"ipv4", read_pinned_ipv4}, {"ipv6", read_pinned_ipv6}};
    return node_read_map(value, "pinned", fields, COUNT(fields), into, error);
}

static bool read_policy(struct policy *policy, const struct node *root, struct error *error)
{
    static const struct field fields[] = {
        {"version", read_version}, {"pinned", read_pinned},   {"allow", read_allow},
        {"deny", read_deny},       {"inbound", read_inbound},
    };
    if (root->kind != NODE_TEXT && root->count == 0)
        return true;
    if (root->kind != NODE_MAP)
        return fail_at(error, root,
                       "a policy starts with `version: 1`, and lists its hosts under "
                       "`allow:`");
    /* A newer version has keys that this one lacks, and the version is then the better message. */
    const struct node *version = node_get(root, "version");
    return (!version || read_version(policy, version, error)) &&
           node_read_map(root, "a policy", fields, COUNT(fields), policy, error);
}

bool policy_parse(struct policy *policy, const char *file, const void *text, size_t size,
                  struct error *error)
{
    struct node root;
    bool good = document_parse(&root, file, text, size, error) && read_policy(policy, &root, error);
    node_free(&root);
    return good;
}
