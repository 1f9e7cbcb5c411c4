#include "netpolicy/services.h"

#include "base/text.h"

bool service_name_split(struct service_name *parts, const struct name *name)
{
    const char *protocol = strchr(name->text, '.');
    const char *host = protocol ? strchr(protocol + 1, '.') : NULL;
    if (!host || name->text[0] != '_' || protocol[1] != '_')
        return false;
    text_copy(parts->service.text, (size_t)(host - name->text) + 1, name->text);
    return name_parse(&parts->host, host + 1, strlen(host + 1));
}

bool rule_add_service(void *into, const char *text, struct error *error)
{
    struct rule *rule = into;
    struct name name;
    struct service_name parts;
    AUTO_FREE char *whole = xformat("%s.host", text);
    if (!name_parse(&name, whole, strlen(whole)) || !service_name_split(&parts, &name) ||
        !text_equal(parts.host.text, "host"))
        return fail(error,
                    "\"%s\" is not a service. Write the two labels that come before the host, as "
                    "in _mongodb._tcp",
                    text);
    if (!strings_contain(&rule->services, parts.service.text))
        strings_add(&rule->services, parts.service.text);
    return true;
}

const struct rule *policy_service_rule(const struct policy *policy, const struct name *host,
                                       const struct name *service)
{
    struct target target = {.name = *host};
    if (policy_decide(policy, &target).reason != REASON_ALLOWED)
        return NULL;
    for (size_t i = 0; i < policy->service_rule_count; i++) {
        const struct rule *rule = policy->service_rules[i];
        if (pattern_matches(&rule->pattern, &target) &&
            (!service || strings_contain(&rule->services, service->text)))
            return rule;
    }
    return NULL;
}
