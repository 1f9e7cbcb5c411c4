/* Where presets' rules meet each other, and the user's own. */
#include "netpolicy/presets/preset.h"

#include "base/text.h"
#include "netpolicy/export.h"
#include "netpolicy/request.h"

static bool lists_each_request(const struct rule *rule)
{
    for (size_t i = 0; i < rule->paths.count; i++)
        if (strchr(rule->paths.items[i], '*'))
            return false;
    return rule->methods.count && rule->paths.count;
}

/* A user's plain rule for the host is meant to take the place of one for downloads. */
static bool stands_beside(struct siblings others, const struct rule *rule, uint16_t port)
{
    struct error ignored;
    for (size_t i = 0; i < others.count && rule->access == ACCESS_READ; i++)
        if (!others.rules[i]->protocols[PROTOCOL_GIT_PUSH] && !rule_checks_json(others.rules[i]) &&
            !lists_each_request(others.rules[i]))
            return false;
    return siblings_admit(others, rule, port, &ignored);
}

static struct rule *find_tie(const struct policy *policy, const struct rule *rule)
{
    for (size_t i = 0; i < rule->port_count; i++) {
        struct siblings others = policy_siblings(policy, rule, rule->ports[i]);
        struct rule *other =
            others.count ? policy->rules[others.rules[others.count - 1]->index] : NULL;
        if (other && !stands_beside(others, rule, rule->ports[i]))
            return other;
    }
    return NULL;
}

/* The keys of a rule that merging does not add up. */
static json_t *export_limits(const struct rule *rule)
{
    static const char *const added[] = {"ports",    "grammar", "query", "headers",
                                        "protocol", "lock",    "accept"};
    json_t *limits = rule_document(rule);
    for (size_t i = 0; i < COUNT(added); i++)
        json_object_del(limits, added[i]);
    return limits;
}

/* A merged rule must be no looser for one entry's downloads than that entry asked. */
static bool can_merge(const struct policy *policy, const struct rule *a, const struct rule *b)
{
    if (text_equal(a->origin, b->origin))
        return true;
    AUTO_JSON json_t *limits = export_limits(a);
    AUTO_JSON json_t *others = export_limits(b);
    return (a->locked == b->locked || policy->lock_flags.count) && json_equal(limits, others);
}

static void merge(struct rule *into, const struct rule *rule)
{
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
        into->protocols[protocol] |= rule->protocols[protocol];
    strings_add_missing(&into->grammar, &rule->grammar);
    strings_add_missing(&into->query, &rule->query);
    strings_add_missing(&into->headers, &rule->headers);
    strings_add_missing(&into->lock_files, &rule->lock_files);
    /* The host is one channel, whichever entry accepts it. */
    if (rule->accept.owner && !into->accept.owner) {
        into->accept = rule->accept;
        into->accept.owner = xstrdup(rule->accept.owner);
        into->accept.reason = xstrdup(rule->accept.reason);
    }
}

static void remove_ports_of(struct rule *rule, const struct rule *other)
{
    size_t kept = 0;
    for (size_t i = 0; i < rule->port_count; i++)
        if (!rule_has_port(other, rule->ports[i]))
            rule->ports[kept++] = rule->ports[i];
    rule->port_count = kept;
}

/* One mirror may serve several presets, each on its own ports. */
static bool settle(struct policy *policy, struct rule *rule, struct error *error)
{
    for (struct rule *tie; rule_finish(rule, error) && (tie = find_tie(policy, rule));) {
        if (tie->from_preset && !can_merge(policy, tie, rule)) {
            error_set(error,
                      "%s: %s also serves the preset at %s, whose keys differ. Give both the same "
                      "keys, with a lock on both or neither, or write one rule for the host in "
                      "their place",
                      rule->origin, rule->pattern.text, tie->origin);
            rule_free(rule);
            return false;
        }
        if (tie->from_preset) {
            merge(tie, rule);
            remove_ports_of(rule, tie);
        }
        if (!tie->from_preset || rule->port_count == 0) {
            rule_free(rule);
            return true;
        }
    }
    return policy_add_rule(policy, rule, error);
}

bool presets_settle(struct policy *policy, struct error *error)
{
    bool good = true;
    for (size_t i = 0; i < policy->waiting_count; i++) {
        if (good)
            good = settle(policy, policy->waiting[i], error);
        else
            rule_free(policy->waiting[i]);
    }
    policy->waiting_count = 0;
    return good;
}
