#include "netpolicy/export.h"

#include "netpolicy/path.h"

static void append(json_t *object, const char *key, json_t *item)
{
    REQUIRE(json_array_append_new(json_ensure(object, key, json_array), item) == 0);
}

static void append_all(json_t *object, const char *key, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        append(object, key, json_string(list->items[i]));
}

static void append_paths(json_t *object, const char *key, const struct strings *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        AUTO_FREE char *path = path_spell(patterns->items[i]);
        append(object, key, json_string(path));
    }
}

static json_t *export_credential(const struct credential_source *source, const char *secret_root)
{
    AUTO_FREE char *rooted =
        source->file && secret_root ? xformat("%s/%s", secret_root, source->file) : NULL;
    AUTO_FREE char *ttl = source->ttl_seconds ? xformat("%us", source->ttl_seconds) : NULL;
    json_t *object =
        json_pack("{ss* ss* ss* ss* ss* ss* ss* ss* ss* ss*}", "env", source->env, "file",
                  rooted ? rooted : source->file, "header",
                  credential_is_a_header(source) ? source->header : NULL, "prefix", source->prefix,
                  "basic", source->basic, "query", source->query, "path", source->path,
                  "placeholder", source->placeholder, "variable", source->variable, "ttl", ttl);
    append_all(object, "command", &source->command);
    append_all(object, "revoke", &source->revoke);
    append_paths(object, "issues", &source->issues);
    if (source->aws_service)
        json_object_set_new(
            object, "aws",
            json_pack("{ss ss}", "region", source->aws_region, "service", source->aws_service));
    return object;
}

static json_t *export_body_rule(const struct body_rule *entry)
{
    json_t *object = json_pack("{ss ss*}", "at", entry->at, "unless_false", entry->unless_false);
    append_all(object, "allow", &entry->allow);
    append_all(object, "deny", &entry->deny);
    return object;
}

json_t *request_denial_document(const struct request_denial *denial)
{
    json_t *object = json_pack("{ss}", "host", denial->pattern.text);
    for (size_t i = 0; i < denial->port_count; i++)
        append(object, "ports", json_integer(denial->ports[i]));
    append_all(object, "methods", &denial->methods);
    append_paths(object, "paths", &denial->paths);
    return object;
}

static const char *format_period(uint32_t seconds)
{
    switch (seconds) {
    case 0:
        return "";
    case 1:
        return "/s";
    case 60:
        return "/min";
    case 3600:
        return "/h";
    default:
        return "/day";
    }
}

/* `probe` is NULL for an entry's own. */
static json_t *export_acceptance(const char *probe, const struct acceptance *accept)
{
    return json_pack("{ss* ss ss ss}", "probe", probe, "owner", accept->owner, "until",
                     accept->until, "reason", accept->reason);
}

static void put_acceptance(json_t *object, const struct acceptance *accept)
{
    if (accept->owner)
        json_object_set_new(object, "accept", export_acceptance(NULL, accept));
}

static json_t *export_port_rule(const struct port_rule *rule, const char *key)
{
    json_t *object = json_pack("{si}", key, rule->port);
    for (size_t i = 0; i < rule->from_count; i++)
        append(object, "from", json_string(cidr_format(&rule->from[i]).text));
    put_acceptance(object, &rule->accept);
    return object;
}

static void put_choices(json_t *object, const char *key, const struct strings *list)
{
    AUTO_STRINGS struct strings needed = {0};
    /* A name that may have any value is written without the values that were listed for it too. */
    for (size_t i = 0; i < list->count; i++) {
        const char *item = list->items[i], *equals = strchr(item, '=');
        AUTO_FREE char *name = equals ? xstrndup(item, (size_t)(equals - item)) : NULL;
        if (!name || !strings_contain(list, name))
            strings_add(&needed, item);
    }
    if (needed.count)
        json_object_set_new(object, key, choices_export(&needed));
}

static json_t *export_rule(const struct rule *rule, const char *secret_root, const char *lock)
{
    AUTO_FREE char *budget = rule->max_sent ? xformat("%ju%s", (uintmax_t)rule->max_sent,
                                                      format_period(rule->max_sent_seconds))
                                            : NULL;
    json_t *object = json_pack("{ss ss}", rule->pattern.kind == PATTERN_CIDR ? "cidr" : "host",
                               rule->pattern.text, "access", access_name(rule->access));
    for (size_t i = 0; i < rule->port_count; i++)
        append(object, "ports", json_integer(rule->ports[i]));
    for (size_t i = 0; i < rule->resolves_to_count; i++)
        append(object, "resolves_to", json_string(cidr_format(&rule->resolves_to[i]).text));
    append_all(object, "srv", &rule->services);
    append_all(object, "methods", &rule->methods);
    append_paths(object, "paths", &rule->paths);
    append_paths(object, "grammar", &rule->grammar);
    put_choices(object, "query", &rule->query);
    put_choices(object, "headers", &rule->headers);
    if (rule->locked)
        append(object, "lock", json_string(lock));
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
        if (rule->protocols[protocol])
            append(object, "protocol", json_string(protocol_names[protocol]));
    append_all(object, "refs", &rule->refs);
    if (rule->deletes_refs)
        json_object_set_new(object, "delete", json_true());
    for (size_t i = 0; i < rule->body_count; i++)
        append(object, "body", export_body_rule(&rule->body[i]));
    json_put_text(object, "ech", rule->ech_allowed ? "allow" : NULL);
    json_put_text(object, "max_sent", budget);
    if (rule->credential.header)
        json_object_set_new(object, "credential",
                            export_credential(&rule->credential, secret_root));
    put_acceptance(object, &rule->accept);
    return object;
}

json_t *rule_document(const struct rule *rule)
{
    return export_rule(rule, NULL, "");
}

json_t *policy_document(const struct policy *policy, const char *secret_root)
{
    struct digest lock = lock_digest(&policy->lock);
    json_t *document = json_pack("{si s[] s[] s{ss ss}}", "version", 1, "allow", "deny", "pinned",
                                 "ipv4", cidr_format(&policy->pinned[IPV4]).text, "ipv6",
                                 cidr_format(&policy->pinned[IPV6]).text);
    for (size_t i = 0; i < policy->rule_count; i++)
        append(document, "allow", export_rule(policy->rules[i], secret_root, lock.text));
    for (size_t i = 0; i < policy->host_port_count; i++)
        append(document, "allow", export_port_rule(&policy->host_ports[i], "host_port"));
    for (size_t i = 0; i < policy->inbound_count; i++)
        append(document, "inbound", export_port_rule(&policy->inbound[i], "port"));
    for (size_t i = 0; i < policy->denied_count; i++)
        append(document, "deny", json_string(policy->denied[i].text));
    for (size_t i = 0; i < policy->denied_request_count; i++)
        append(document, "deny", request_denial_document(&policy->denied_requests[i]));
    for (size_t i = 0; i < policy->accepted_count; i++)
        append(document, "accept",
               export_acceptance(policy->accepted[i]->probe, &policy->accepted[i]->accept));
    return document;
}

void policy_export(const struct policy *policy, const char *secret_root, struct buffer *out)
{
    AUTO_JSON json_t *document = policy_document(policy, secret_root);
    json_write(document, JSON_INDENT(2), out);
}

static struct digest digest_document(const json_t *document)
{
    AUTO_BUFFER struct buffer text = {0};
    json_write(document, JSON_INDENT(2), &text);
    return digest_of(text.data, text.length);
}

struct digest policy_digest(const struct policy *policy)
{
    AUTO_JSON json_t *document = policy_document(policy, "");
    return digest_document(document);
}

struct digest policy_digest_without_grammars(const struct policy *policy)
{
    AUTO_JSON json_t *document = policy_document(policy, "");
    for (size_t i = 0; i < policy->rule_count; i++) {
        json_t *rule = json_array_get(json_object_get(document, "allow"), i);
        json_t *protocols = json_object_get(rule, "protocol");
        json_object_del(rule, "grammar");
        if (policy->rules[i]->protocols[PROTOCOL_GO_MODULES])
            json_array_remove(protocols, json_array_size(protocols) - 1);
        if (json_array_size(protocols) == 0)
            json_object_del(rule, "protocol");
    }
    return digest_document(document);
}
