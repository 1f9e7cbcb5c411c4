#include "canary/report/rules.h"

#include "base/text.h"
#include "canary/report/calendar.h"

enum {
    SUGGESTED_DAYS = 90
};

static void put_list(json_t *object, const char *key, const struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        json_add_text(json_ensure(object, key, json_array), list->items[i]);
}

static void put_ranges(json_t *object, const char *key, const struct cidr *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_add_text(json_ensure(object, key, json_array), cidr_format(&ranges[i]).text);
}

/* What a read host still learns. It is outside the verdict, since no download works without it. */
static json_t *describe_residual(const struct rule *rule)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(
        &text,
        "The host sees each path that is asked of it, of up to %d bytes, with the numbers "
        "of one Range and a choice among known Accept values.",
        READ_PATH_MAX);
    if (rule->git_fetch)
        buffer_add_text(&text, " A fetch also shows which advertised commits it names: one bit for "
                               "each ref of the repository.");
    if (rule->oci_pull)
        buffer_add_text(&text, " Its token service sees the names of the repositories.");
    if (!rule->max_sent)
        buffer_add_text(&text, " The number of requests has no bound: max_sent would set one.");
    else if (rule->max_sent_seconds)
        buffer_format(&text, " In all, at most %ju bytes in %u seconds.", (uintmax_t)rule->max_sent,
                      rule->max_sent_seconds);
    else
        buffer_format(&text, " In all, at most %ju bytes.", (uintmax_t)rule->max_sent);
    return json_pack("{ss si ss}", "channel", "path", "max_path_bytes", READ_PATH_MAX,
                     "description", buffer_text(&text));
}

static json_t *describe_rule(const struct rule *rule)
{
    AUTO_STRINGS struct strings protocols = {0};
    json_t *ports = json_array();
    for (size_t i = 0; i < rule->port_count; i++)
        json_array_append_new(ports, json_integer(rule->ports[i]));
    json_t *object = json_pack("{ss ss so}", "rule", rule->pattern.text, "access",
                               access_name(rule->access), "ports", ports);
    if (rule->git_fetch)
        strings_add(&protocols, "git-fetch");
    if (rule->oci_pull)
        strings_add(&protocols, "oci-pull");
    put_list(object, "protocol", &protocols);
    put_list(object, "methods", &rule->methods);
    put_list(object, "paths", &rule->paths);
    put_list(object, "query", &rule->query);
    put_ranges(object, "resolves_to", rule->resolves_to, rule->resolves_to_count);
    json_put_text(object, "ech", rule->ech_allowed ? "allow" : NULL);
    json_put_text(object, "credential_header", rule->credential.header);
    if (rule->max_sent)
        json_put_number(object, "max_sent", (int64_t)rule->max_sent);
    if (rule->max_sent_seconds)
        json_put_number(object, "max_sent_seconds", rule->max_sent_seconds);
    json_object_set_new(object, "residual",
                        rule->access == ACCESS_READ ? describe_residual(rule) : json_null());
    return object;
}

static json_t *describe_port_rule(const struct grant *grant)
{
    json_t *object = json_pack("{ss ss s[i] sn}", "rule", grant->name, "access",
                               grant->kind == GRANT_INBOUND ? "inbound" : "host-port", "ports",
                               grant->port->port, "residual");
    put_ranges(object, "from", grant->port->from, grant->port->from_count);
    return object;
}

json_t *rule_describe(const struct grant *grant)
{
    json_t *object = grant->rule ? describe_rule(grant->rule) : describe_port_rule(grant);
    json_put_text(object, "origin", grant->origin);
    return object;
}

/* Whether host, access and ports say all that there is to say, as they do for a short form. */
static bool is_bare(const struct rule *rule)
{
    return !rule->resolves_to_count && !rule->ech_allowed && !rule->methods.count &&
           !rule->paths.count && !rule->query.count && !rule->git_fetch && !rule->oci_pull &&
           !rule->credential.header && !rule->max_sent;
}

char *rule_advise_accepting(const struct grant *grant, time_t now)
{
    const struct rule *rule = grant->rule;
    AUTO_FREE char *accept = xformat("accept: {owner: TEAM, until: %s, reason: WHY}",
                                     calendar_day(now + SUGGESTED_DAYS * DAY_SECONDS).text);
    if (!rule || !is_bare(rule))
        return xstrdup(accept);
    AUTO_BUFFER struct buffer ports = {0};
    for (size_t i = 0; i < rule->port_count; i++)
        buffer_format(&ports, "%s%u", i ? ", " : "", rule->ports[i]);
    return xformat("- {%s: \"%s\", access: %s, ports: [%s], %s}",
                   rule->pattern.kind == PATTERN_CIDR ? "cidr" : "host", rule->pattern.text,
                   access_name(rule->access), buffer_text(&ports), accept);
}

char *rule_advise_closing(const struct grant *grant, const struct probe *probe)
{
    if (grant->kind == GRANT_INBOUND)
        return xformat("A client in `from` can read whatever the workload answers on port %u. "
                       "Narrow `from`, or remove the entry.",
                       grant->port->port);
    if (grant->kind == GRANT_HOST_PORT)
        return xformat("The service on the host's port %u takes raw TCP, which is not looked at. "
                       "Remove the entry.",
                       grant->port->port);
    const struct rule *rule = grant->rule;
    const char *pattern = rule->pattern.text;
    if (rule->pattern.kind == PATTERN_CIDR)
        return xformat("Anyone with an address in %s can be reached. Name the hosts in its place, "
                       "or remove the rule.",
                       pattern);
    if (probe->aim == AIM_WILDCARDS)
        return xformat("Each label under %s reaches that zone's name servers. List the exact hosts "
                       "in its place.",
                       pattern);
    if (probe->when == WHEN_REBOUND)
        return xformat("%s may resolve to any address in its resolves_to. Narrow that.", pattern);
    if (rule->access == ACCESS_TCP)
        return xformat("%s takes raw TCP, which is not looked at. Remove the rule, or give it "
                       "`access: read` if it speaks HTTP.",
                       pattern);
    if (rule->access == ACCESS_READ)
        return xformat("%s is sent any value under the keys in `query`. Remove that from the rule.",
                       pattern);
    if (rule->access == ACCESS_WRITE)
        return xformat(
            "%s takes uploads. If the workload only downloads from it, give it `access: read`. "
            "Otherwise "
            "`credential`, `paths` and `max_sent` narrow the channel, and leave it open.",
            pattern);
    return xformat("%s is a tunnel, so requests to it are not seen. If the workload only downloads "
                   "from it, give it "
                   "`access: read`, or --read in place of --allow. Otherwise remove the rule.",
                   pattern);
}
