/* The configuration of iron-proxy, or just the keys of its allowlist transform. */
#include "netpolicy/import/format.h"

#include "base/text.h"

static bool add_method(void *into, const char *text, struct error *error)
{
    (void)error;
    strings_add(&((struct grant *)into)->methods, text);
    return true;
}

static bool read_methods(void *into, const struct node *value, struct error *error)
{
    bool any = value->kind == NODE_LIST && value->count == 1 && value->items[0].text &&
               text_equal(value->items[0].text, "*");
    return any || (value->kind != NODE_TEXT && value->count == 0) ||
           node_read_texts(value, "methods", add_method, into, error);
}

/* A last segment of * is the folder and all below it. Any other * stays within its segment. */
static bool add_path(void *into, const char *text, struct error *error)
{
    struct grant *grant = into;
    bool folder = text_ends(text, "/*");
    if (strstr(text, "**") || (folder && strchr(text, '*')[1]))
        return fail(error,
                    "iron-proxy does not read the stars of \"%s\" as a policy would. Write one * "
                    "at the end, or each within a segment",
                    text);
    if (folder && strlen(text) > 2)
        strings_adopt(&grant->paths, xstrndup(text, strlen(text) - 2));
    strings_adopt(&grant->paths, xformat("%s%s", text, folder ? "*" : ""));
    return true;
}

static bool read_paths(void *into, const struct node *value, struct error *error)
{
    return (value->kind != NODE_TEXT && value->count == 0) ||
           node_read_texts(value, "paths", add_path, into, error);
}

static bool read_rule(void *into, const struct node *rule, struct error *error)
{
    static const struct field fields[] = {{.key = "host"},
                                          {.key = "cidr"},
                                          {"methods", .read = read_methods},
                                          {"paths", .read = read_paths},
                                          {"source_ip", .read = import_refuse}};
    struct import *import = into;
    struct grant grant = {.http = true};
    const struct node *host = node_get(rule, "host"), *cidr = node_get(rule, "cidr");
    bool good = node_read_map(rule, "a rule", fields, COUNT(fields), &grant, error) &&
                (!host != !cidr || fail_at(error, rule, "a rule takes host or cidr. Give one")) &&
                node_expect_text(host ? host : cidr, "the host", error) &&
                translation_allow(&import->translation, host ? host : cidr, &grant, error);
    grant_free(&grant);
    return good;
}

static bool read_host(void *into, const struct node *host, struct error *error)
{
    struct import *import = into;
    return node_expect_text(host, "a host", error) &&
           translation_allow(&import->translation, host, &(struct grant){.http = true}, error);
}

static bool read_hosts(void *into, const struct node *value, struct error *error)
{
    return node_read_list(value, "each of domains and cidrs", read_host, into, error);
}

static bool read_warn(void *into, const struct node *value, struct error *error)
{
    (void)into, (void)error;
    if (!import_is_off(value))
        import_warn(value, "warn only logs the hosts that are not listed, and the policy denies "
                           "them. Add those that are needed");
    return true;
}

static bool read_allowlist(struct import *import, const struct node *config, struct error *error)
{
    static const struct field fields[] = {{"domains", .read = read_hosts},
                                          {"cidrs", .read = read_hosts},
                                          {"rules", .each = read_rule},
                                          {"warn", .read = read_warn}};
    return node_read_map(config, "an allowlist", fields, COUNT(fields), import, error);
}

struct pipeline {
    struct import *import;
    bool has_allowlist;
};

static bool read_transform(void *into, const struct node *transform, struct error *error)
{
    static const struct field fields[] = {{.key = "name"}, {.key = "config"}};
    struct pipeline *pipeline = into;
    const char *name = import_text(transform, "name");
    const struct node *config = node_get(transform, "config");
    if (!node_read_map(transform, "a transform", fields, COUNT(fields), NULL, error))
        return false;
    if (!text_equal(name, "allowlist"))
        return fail_at(
            error, transform,
            "the transform \"%s\" cannot be translated, and may refuse requests. Remove "
            "it from a copy of the file%s",
            name, text_equal(name, "secrets") ? ", and give the host's rule a credential" : "");
    if (pipeline->has_allowlist)
        return fail_at(error, transform,
                       "a request has to pass both allowlists. Write one with what they share");
    pipeline->has_allowlist = true;
    return !config || read_allowlist(pipeline->import, config, error);
}

static bool read_transforms(void *into, const struct node *value, struct error *error)
{
    return node_read_list(value, "transforms", read_transform, &(struct pipeline){.import = into},
                          error);
}

static bool read_proxy(void *into, const struct node *value, struct error *error)
{
    static const struct field fields[] = {
        {"upstream_deny_cidrs", .each = import_deny_host},
        {"upstream_proxy", .read = import_refuse},
        {.key = "http_listen"},
        {.key = "https_listen"},
        {.key = "tunnel_listen"},
        {.key = "max_request_body_bytes"}, /* how much it buffers, not how much it sends */
        {.key = "max_response_body_bytes"},
        {.key = "upstream_response_header_timeout"},
    };
    return node_read_map(value, "proxy", fields, COUNT(fields), into, error);
}

static bool read_dns(void *into, const struct node *value, struct error *error)
{
    static const char *const keys[] = {"passthrough", "records"};
    (void)into, (void)error;
    for (size_t i = 0; i < COUNT(keys); i++)
        if (!import_is_off(node_get(value, keys[i])))
            import_warn(node_get(value, keys[i]),
                        "the names in dns.%s are not allowed. Give those that are needed a rule",
                        keys[i]);
    return true;
}

static bool read_control_plane(void *into, const struct node *value, struct error *error)
{
    static const struct field fields[] = {{.key = "poll_interval"}};
    return node_read_map(value, "control_plane", fields, COUNT(fields), into, error);
}

bool import_iron_proxy(void *into, const struct node *root, struct error *error)
{
    static const struct field fields[] = {
        {"transforms", .read = read_transforms},
        {"proxy", .read = read_proxy},
        {"dns", .read = read_dns},
        {.key = "tls"},
        {.key = "log"},
        {.key = "metrics"},
        {.key = "management"},
        {"control_plane", .read = read_control_plane},
        {"mcp", .read = import_refuse},
    };
    if (!node_get(root, "transforms"))
        return read_allowlist(into, root, error);
    return node_read_map(root, "the configuration", fields, COUNT(fields), into, error);
}
