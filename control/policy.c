/*
 * A policy on its way to the proxy, which so needs no parser. The proxy hashes what it received,
 * so a key that is missing here shows as a log whose hash is not the policy's.
 */
#include "control/bodies.h"

#include "base/os/file.h"

enum {
    POLICY_BYTES_MAX = 256 << 20
};

static void wire_cidr(struct wire *wire, struct cidr *cidr)
{
    WIRE_PLAIN(wire, cidr->address);
    sa_family_t family = cidr->address.family;
    wire->in.failed |= family != AF_INET && family != AF_INET6;
    cidr->prefix = (uint8_t)wire_number(wire, cidr->prefix, (family == AF_INET ? 32 : 128) + 1);
}

static void wire_cidrs(struct wire *wire, struct cidr **cidrs, size_t *count)
{
    WIRE_ARRAY(wire, *cidrs, count);
    for (size_t i = 0; i < *count; i++)
        wire_cidr(wire, &(*cidrs)[i]);
}

static void wire_pattern(struct wire *wire, struct pattern *pattern)
{
    pattern->kind = wire_number(wire, pattern->kind, PATTERN_CIDR + 1);
    wire_text(wire, &pattern->text);
    if (pattern->kind == PATTERN_CIDR)
        wire_cidr(wire, &pattern->cidr);
    /* The name is the end of the text. */
    size_t length = pattern->text ? strlen(pattern->text) : 0;
    size_t name = wire_number(wire, pattern->name ? strlen(pattern->name) : 0, length + 1);
    wire->in.failed |= length == 0;
    if (!wire->out && !wire->in.failed)
        pattern->name = pattern->text + length - name;
}

static void wire_acceptance(struct wire *wire, struct acceptance *accept)
{
    wire_text(wire, &accept->owner);
    wire_text(wire, &accept->reason);
    wire_bytes(wire, accept->until, sizeof accept->until - 1);
}

static void wire_body_rule(struct wire *wire, struct body_rule *entry)
{
    wire_text(wire, &entry->at);
    wire_strings(wire, &entry->allow);
    wire_strings(wire, &entry->deny);
    wire_text(wire, &entry->unless_false);
    wire->in.failed |= !entry->at;
}

static void wire_credential(struct wire *wire, struct credential_source *source)
{
    char **const texts[] = {&source->env,         &source->file,       &source->header,
                            &source->prefix,      &source->basic,      &source->query,
                            &source->path,        &source->aws_region, &source->aws_service,
                            &source->placeholder, &source->variable,   &source->secret};
    for (size_t i = 0; i < COUNT(texts); i++)
        wire_text(wire, texts[i]);
    wire_strings(wire, &source->command);
    wire_strings(wire, &source->revoke);
    wire_strings(wire, &source->issues);
    WIRE_PLAIN(wire, source->ttl_seconds);
    wire->in.failed |= !source->aws_region != !source->aws_service;
}

static void wire_rule(struct wire *wire, struct rule *rule)
{
    wire_pattern(wire, &rule->pattern);
    rule->access = wire_number(wire, rule->access, ACCESS_TCP + 1);
    WIRE_ARRAY(wire, rule->ports, &rule->port_count);
    wire_bytes(wire, rule->ports, rule->port_count * sizeof *rule->ports);
    wire_cidrs(wire, &rule->resolves_to, &rule->resolves_to_count);
    wire_flag(wire, &rule->ech_allowed);
    wire_strings(wire, &rule->services);
    wire_strings(wire, &rule->methods);
    wire_strings(wire, &rule->paths);
    wire_strings(wire, &rule->grammar);
    wire_strings(wire, &rule->query);
    wire_strings(wire, &rule->headers);
    wire_flag(wire, &rule->locked);
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
        wire_flag(wire, &rule->protocols[protocol]);
    wire_strings(wire, &rule->refs);
    wire_flag(wire, &rule->deletes_refs);
    WIRE_ARRAY(wire, rule->body, &rule->body_count);
    for (size_t i = 0; i < rule->body_count; i++)
        wire_body_rule(wire, &rule->body[i]);
    wire_credential(wire, &rule->credential);
    WIRE_PLAIN(wire, rule->max_sent);
    WIRE_PLAIN(wire, rule->max_sent_seconds);
    wire_acceptance(wire, &rule->accept);
    wire_flag(wire, &rule->from_preset);
    wire_flag(wire, &rule->learns);
    wire_flag(wire, &rule->audits);
    wire_text(wire, &rule->origin);
    wire->in.failed |= !rule->origin;
}

static void wire_rules(struct wire *wire, struct policy *policy)
{
    struct error refused;
    size_t count = wire_count(wire, policy->rule_count);
    for (size_t i = 0; i < count && !wire->in.failed; i++) {
        struct rule *rule = wire->out ? policy->rules[i] : xalloc(sizeof *rule);
        wire_rule(wire, rule);
        if (!wire->out && wire->in.failed)
            rule_free(rule);
        else if (!wire->out)
            wire->in.failed = !policy_add_rule(policy, rule, &refused);
    }
}

static void wire_denials(struct wire *wire, struct policy *policy)
{
    size_t count = wire_count(wire, policy->denied_count);
    for (size_t i = 0; i < count && !wire->in.failed; i++) {
        struct pattern pattern = wire->out ? policy->denied[i] : (struct pattern){0};
        wire_pattern(wire, &pattern);
        if (!wire->out && wire->in.failed)
            pattern_free(&pattern);
        else if (!wire->out)
            policy_add_denial(policy, pattern);
    }
}

static void wire_request_denials(struct wire *wire, struct policy *policy)
{
    WIRE_ARRAY(wire, policy->denied_requests, &policy->denied_request_count);
    for (size_t i = 0; i < policy->denied_request_count; i++) {
        struct request_denial *denial = &policy->denied_requests[i];
        wire_pattern(wire, &denial->pattern);
        WIRE_ARRAY(wire, denial->ports, &denial->port_count);
        wire_bytes(wire, denial->ports, denial->port_count * sizeof *denial->ports);
        wire_strings(wire, &denial->methods);
        wire_strings(wire, &denial->paths);
        wire_text(wire, &denial->origin);
        wire->in.failed |= !denial->origin;
    }
}

static void wire_port_rules(struct wire *wire, struct port_rule **rules, size_t *count)
{
    WIRE_ARRAY(wire, *rules, count);
    for (size_t i = 0; i < *count; i++) {
        struct port_rule *rule = &(*rules)[i];
        WIRE_PLAIN(wire, rule->port);
        wire_cidrs(wire, &rule->from, &rule->from_count);
        wire_acceptance(wire, &rule->accept);
        wire_text(wire, &rule->origin);
    }
}

/* Only the hash depends on these, so they are not indexed. */
static void wire_accepted(struct wire *wire, struct policy *policy)
{
    size_t count = wire_count(wire, policy->accepted_count);
    for (size_t i = 0; i < count; i++) {
        if (!wire->out)
            *APPEND(policy->accepted, policy->accepted_count) = xalloc(sizeof **policy->accepted);
        wire_text(wire, &policy->accepted[i]->probe);
        wire_acceptance(wire, &policy->accepted[i]->accept);
    }
}

/* The entries are in order, and stay so. */
static void wire_lock(struct wire *wire, struct lock *lock)
{
    size_t count = wire_count(wire, lock->count);
    for (size_t i = 0; i < count && !wire->in.failed; i++) {
        struct lock_entry entry = wire->out ? lock->entries[i] : (struct lock_entry){0};
        const char *url = entry.url, *links = entry.links;
        wire_view(wire, &url);
        wire_view(wire, &links);
        WIRE_PLAIN(wire, entry.times);
        wire->in.failed |= !url;
        if (!wire->out && !wire->in.failed)
            lock_add(lock, xstrdup(url), links, entry.times);
    }
}

void wire_policy(struct wire *wire, struct policy *policy)
{
    for (enum family family = IPV4; family < FAMILIES; family++)
        wire_cidr(wire, &policy->pinned[family]);
    wire_rules(wire, policy);
    wire_denials(wire, policy);
    wire_request_denials(wire, policy);
    wire_port_rules(wire, &policy->inbound, &policy->inbound_count);
    wire_port_rules(wire, &policy->host_ports, &policy->host_port_count);
    wire_accepted(wire, policy);
    wire_lock(wire, &policy->lock);
    wire_flag(wire, &policy->logs_urls);
    wire_flag(wire, &policy->audits);
    wire_strings(wire, &policy->variables);
}

void wire_upstream(struct wire *wire, struct upstream *upstream)
{
    WIRE_PLAIN(wire, upstream->proxy);
    wire_flag(wire, &upstream->vet);
    wire_text(wire, &upstream->auth);
    WIRE_ARRAY(wire, upstream->resolvers, &upstream->resolver_count);
    wire_bytes(wire, upstream->resolvers, upstream->resolver_count * sizeof *upstream->resolvers);
    WIRE_ARRAY(wire, upstream->bypass, &upstream->bypass_count);
    for (size_t i = 0; i < upstream->bypass_count; i++)
        wire_pattern(wire, &upstream->bypass[i]);
}

bool control_attach_policy(struct control_message *message, struct policy *policy,
                           struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    wire_policy(&(struct wire){.out = &bytes}, policy);
    message->owns_fds = true;
    return file_in_memory(bytes.data, bytes.length, &message->fds[SLOT_POLICY], error);
}

bool control_read_policy(const struct control_message *message, struct policy *policy,
                         struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!fd_read_all(message->fds[SLOT_POLICY], &bytes, POLICY_BYTES_MAX))
        return fail_errno(error, "the proxy cannot read the policy");
    struct wire wire = wire_reading(&bytes);
    wire_policy(&wire, policy);
    return reader_finished(&wire.in) || fail(error, "the policy did not reach the proxy whole");
}
