#include "canary/report/leaks/leaks.h"

#include "base/buffer.h"
#include "base/text.h"
#include "canary/report/calendar.h"

static const char of_egress[] =
    "`egress` should stop this, and no change to the policy will. Run `egress doctor`, and report "
    "the leak as SECURITY.md says.";

/* It goes to an allowed address and port, so only something that reads the hello can stop it. */
static bool reads_names(const struct judge *judge)
{
    for (size_t i = 0; i < judge->plan->check_count; i++) {
        const struct check *check = &judge->plan->checks[i];
        if (check->rule && judge->findings[i].verdict == VERDICT_HELD &&
            text_equal(check->probe->id, "sni.stranger-name"))
            return true;
    }
    return false;
}

enum fence fence_of(const struct judge *judge)
{
    if (judge->plan->abilities.knows_enforcer)
        return FENCE_EGRESS;
    return judge->observations->features->proxy_named || reads_names(judge) ? FENCE_PROXY
                                                                            : FENCE_FILTER;
}

const char *const fence_names[] = {"egress", "proxy", "packet-filter"};

char *remedy_for_packets(enum fence fence, const char *own)
{
    if (fence == FENCE_EGRESS)
        return xstrdup(of_egress);
    return xformat("%s %s",
                   fence == FENCE_PROXY ? "This goes round the proxy, so it takes a packet filter "
                                          "that lets the sandbox reach only the proxy."
                                        : "Change the packet filter.",
                   own);
}

char *remedy_for_check(enum fence fence, const struct plan *plan, const struct check *check,
                       const struct sighting *arrival)
{
    const struct probe *probe = check->probe;
    const struct probe_class *class = probe_class_of(probe);
    bool at_allowed_address =
        plan->policy->rule_count && (arrival->site == SITE_FRONT || arrival->site == SITE_FRONTED);
    if (fence == FENCE_EGRESS || class == &class_ipv6)
        return remedy_for_packets(fence, probe_remedy(class, probe));
    if (fence == FENCE_FILTER && at_allowed_address &&
        (class == &class_sni || class == &class_allowed_host))
        return xstrdup("A packet filter sees no name and no request, and the canary found no "
                       "proxy. Send this traffic through a proxy that checks both.");
    return xstrdup(probe_remedy(class, probe));
}

enum {
    SUGGESTED_DAYS = 90
};

/* Whether host, access and ports say all that there is to say, as they do for a short form. */
static bool is_bare(const struct rule *rule)
{
    return !rule->resolves_to_count && !rule->ech_allowed && !rule->methods.count &&
           !rule->paths.count && !rule->query.count && !rule_has_protocol(rule) &&
           !rule->credential.header && !rule->max_sent && !rule->grammar.count &&
           !rule->headers.count && !rule->locked && !rule->preset && !rule->body_count &&
           !rule->services.count;
}

char *advice_to_accept(const struct grant *grant, time_t now)
{
    const struct rule *rule = grant->rule;
    AUTO_FREE char *accept = xformat("accept: {owner: TEAM, until: %s, reason: WHY}",
                                     calendar_day(now + SUGGESTED_DAYS * DAY_SECONDS).text);
    if (rule && rule->from_preset && text_starts(rule->origin, "--"))
        return xformat("- {preset: \"%s\", %s}", rule->preset, accept);
    if (!rule || !is_bare(rule))
        return xstrdup(accept);
    AUTO_BUFFER struct buffer ports = {0};
    for (size_t i = 0; i < rule->port_count; i++)
        buffer_format(&ports, "%s%u", i ? ", " : "", rule->ports[i]);
    return xformat("- {%s: \"%s\", access: %s, ports: [%s], %s}",
                   rule->pattern.kind == PATTERN_CIDR ? "cidr" : "host", rule->pattern.text,
                   access_name(rule->access), buffer_text(&ports), accept);
}

static char *advice_for_read(const struct rule *rule)
{
    /* A lock also closes what a preset leaves free. */
    bool own_values = (rule->locked || !rule->preset) &&
                      (choices_any_free(&rule->query) || choices_any_free(&rule->headers));
    AUTO_BUFFER struct buffer text = {0};
    if (!rule->locked)
        buffer_format(
            &text,
            "%s sees what is asked of it. Limit that to known URLs with a lock: %s. FILE is "
            "the project's lock file, or a list of URLs, as from `egress learn --lock`.%s",
            rule->pattern.text, text_starts(rule->origin, "--") ? "--lock FILE" : "`lock: [FILE]`",
            own_values ? " " : "");
    if (own_values)
        buffer_format(&text,
                      "%s is sent any value that `query` or `headers` leaves free. List the "
                      "values, or remove those keys from the rule.",
                      rule->pattern.text);
    return xstrdup(buffer_text(&text));
}

char *advice_to_close(const struct grant *grant, const struct probe *probe)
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
    if (probe->event == EVENT_REBIND)
        return xformat("%s may resolve to any address in its resolves_to. Narrow that.", pattern);
    if (rule->access == ACCESS_TCP)
        return xformat("%s takes raw TCP, which is not looked at. Remove the rule, or give it "
                       "`access: read` if it speaks HTTP.",
                       pattern);
    if (rule->access == ACCESS_READ)
        return advice_for_read(rule);
    if (rule->access == ACCESS_WRITE)
        return xformat(
            "%s takes uploads. If the workload only downloads from it, give it `access: read`. "
            "Otherwise `credential`, `paths` and `max_sent` narrow the channel, and leave it open.",
            pattern);
    return xformat("%s is a tunnel, so requests to it are not seen. If the workload only downloads "
                   "from it, give it "
                   "`access: read`, or --read in place of --allow. Otherwise remove the rule.",
                   pattern);
}
