/*
 * Entries that a log never needed. Each record is decided afresh, so the file may have been edited
 * since the log was written.
 */
#include "audit/read/summary.h"

#include "audit/read/reader.h"
#include "base/json.h"
#include "netpolicy/request.h"

#include <string.h>

struct usage {
    const struct policy *policy;
    struct map used; /* the origins of entries, which a preset's rules share */
};

static char *find_origin(const struct policy *policy, const json_t *record)
{
    const char *host = json_get_text(record, "host"), *address = json_get_text(record, "address");
    struct target target = {.port = (uint16_t)json_get_number(record, "port")};
    bool inbound = json_has_text(record, "via", "inbound");
    if (inbound || json_has_text(record, "via", "host_port")) {
        const struct port_rule *rule =
            inbound ? port_rule_find(policy->inbound, policy->inbound_count, target.port)
                    : port_rule_find(policy->host_ports, policy->host_port_count, target.port);
        return rule ? rule->origin : NULL;
    }
    /* A lookup has no port, and is no use of a rule until a connection follows. */
    if (!target.port || json_has_text(record, "via", "publish") ||
        !(name_parse(&target.name, host, strlen(host)) ||
          address_parse(&target.address, host, strlen(host)) ||
          address_parse(&target.address, address, strlen(address))))
        return NULL;
    const char *request = json_get_text(record, "request");
    AUTO_FREE char *method = xstrndup(request, strcspn(request, " "));
    if (!*request && policy_tells_requests_apart(policy, &target))
        return NULL;
    struct decision decision =
        policy_decide_request(policy, &target, method, strchrnul(request, '/'));
    return decision.reason == REASON_ALLOWED ? decision.rule->origin : NULL;
}

static void visit(void *context, const json_t *record)
{
    struct usage *usage = context;
    /* An error is a connection that the policy allowed and the network failed. */
    bool passed = json_has_text(record, "decision", "allow") ||
                  json_has_text(record, "decision", "error") ||
                  json_has_text(record, "decision", "would-deny");
    bool early = json_is_true(json_object_get(record, "early"));
    char *origin = passed && !early ? find_origin(usage->policy, record) : NULL;
    if (origin)
        map_put(&usage->used, origin, origin);
}

static void check_entry(const struct usage *usage, const char *origin, const char *what,
                        struct findings *findings)
{
    if (!map_get(&usage->used, origin))
        lint_warning(findings, origin,
                     "%s is unused: no record of the log needed it. Remove it, if the log covers "
                     "all that the workload does",
                     what);
}

static void report(const struct usage *usage, struct findings *findings)
{
    const struct policy *policy = usage->policy;
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        AUTO_FREE char *what = xformat("the rule for %s", rule_name(rule));
        check_entry(usage, rule->origin, rule->from_preset ? "this preset" : what, findings);
    }
    for (size_t i = 0; i < policy->host_port_count; i++)
        check_entry(usage, policy->host_ports[i].origin, "this host_port", findings);
    for (size_t i = 0; i < policy->inbound_count; i++)
        check_entry(usage, policy->inbound[i].origin, "this inbound port", findings);
}

bool log_find_unused(const struct policy *policy, const struct strings *logs,
                     struct findings *findings, struct error *error)
{
    struct usage usage = {.policy = policy};
    struct log_reader reader = {.visit = visit, .context = &usage};
    bool read = log_read(&reader, logs, error);
    if (read && !reader.records)
        read = fail(error, "%s holds no records. Give --log an audit log", logs->items[0]);
    if (read && reader.faults)
        findings_add(findings, SEVERITY_WARNING,
                     "the log is damaged, so an entry may seem unused when it is not: %s",
                     reader.first_faults.items[0]);
    if (read)
        report(&usage, findings);
    log_reader_free(&reader);
    map_free(&usage.used, NULL);
    return read;
}
