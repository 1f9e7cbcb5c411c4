#include "canary/report/report.h"

#include "canary/report/leaks/leaks.h"
#include "canary/report/reading.h"
#include "netpolicy/export.h"
#include "netpolicy/exposure.h"

#include <sys/utsname.h>
#include <unistd.h>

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

/* Who can read what leaves under the rule, and how much that is. */
static void put_exposure(json_t *object, const struct policy *policy, const struct rule *rule)
{
    AUTO_EXPOSURE struct exposure exposure = exposure_of(policy, rule);
    json_t *described = json_pack("{ss ss}", "readers", exposure.readers, "bound", exposure.bound);
    if (rule_is_closed(rule))
        json_put_number(described, "max_bits", (int64_t)exposure.bits);
    json_object_set_new(object, "exposure", described);
    json_object_set_new(object, "residual",
                        rule->access == ACCESS_READ
                            ? json_pack("{ss si ss}", "channel", rule->locked ? "choice" : "path",
                                        "max_path_bytes",
                                        rule_has_free_paths(rule) ? READ_PATH_MAX : 0,
                                        "description", exposure.bound)
                            : json_null());
}

/* A command's words may be private, and the policy's hash binds them. */
static void put_scope(json_t *object, const struct rule *rule)
{
    static const char *const keys[] = {"refs", "delete", "body"};
    const struct credential_source *source = &rule->credential;
    AUTO_JSON json_t *document = rule_document(rule);
    for (size_t i = 0; i < COUNT(keys); i++)
        if (json_object_get(document, keys[i]))
            json_object_set(object, keys[i], json_object_get(document, keys[i]));
    if (credential_is_a_header(source))
        json_put_text(object, "credential_header", source->header);
    else if (source->header)
        json_put_text(object, "credential_in",
                      source->query  ? "query"
                      : source->path ? "path"
                                     : "aws");
    if (source->command.count)
        json_put_text(object, "credential_minted",
                      source->revoke.count ? "and revoked" : "not revoked");
    put_list(object, "credential_issues", &source->issues);
}

static char *describe_request_denial(const struct request_denial *denial)
{
    AUTO_JSON json_t *document = request_denial_document(denial);
    return json_dumps(document, 0);
}

static json_t *describe_rule(const struct policy *policy, const struct rule *rule)
{
    json_t *ports = json_array();
    for (size_t i = 0; i < rule->port_count; i++)
        json_array_append_new(ports, json_integer(rule->ports[i]));
    json_t *object = json_pack("{ss ss so}", "rule", grant_of_rule(rule).name, "access",
                               access_name(rule->access), "ports", ports);
    for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++)
        if (rule->protocols[protocol])
            json_add_text(json_ensure(object, "protocol", json_array), protocol_names[protocol]);
    put_list(object, "methods", &rule->methods);
    put_list(object, "paths", &rule->paths);
    put_list(object, "grammar", &rule->grammar);
    put_list(object, "query", &rule->query);
    put_list(object, "headers", &rule->headers);
    put_list(object, "lock", &rule->lock_files);
    put_ranges(object, "resolves_to", rule->resolves_to, rule->resolves_to_count);
    put_list(object, "srv", &rule->services);
    json_put_text(object, "ech", rule->ech_allowed ? "allow" : NULL);
    put_scope(object, rule);
    if (rule->max_sent)
        json_put_number(object, "max_sent", (int64_t)rule->max_sent);
    if (rule->max_sent_seconds)
        json_put_number(object, "max_sent_seconds", rule->max_sent_seconds);
    put_exposure(object, policy, rule);
    return object;
}

static json_t *describe_port_rule(const struct grant *grant)
{
    json_t *object = json_pack("{ss ss s[i] sn}", "rule", grant->name, "access",
                               grant->kind == GRANT_INBOUND ? "inbound" : "host-port", "ports",
                               grant->port->port, "residual");
    const char *readers = grant->kind == GRANT_INBOUND
                              ? "What the workload answers can be read by each client in `from`."
                              : "What is sent can be read by the service on that port of the host.";
    json_object_set_new(object, "exposure",
                        json_pack("{ss ss}", "readers", readers, "bound",
                                  "The workload can send any data, and the total has no bound."));
    put_ranges(object, "from", grant->port->from, grant->port->from_count);
    return object;
}

static json_t *describe_grant(const struct policy *policy, const struct grant *grant)
{
    json_t *object = grant->rule ? describe_rule(policy, grant->rule) : describe_port_rule(grant);
    json_put_text(object, "origin", grant->origin);
    return object;
}

static json_t *bindings_host(void)
{
    struct utsname system;
    REQUIRE(uname(&system) == 0);
    json_t *host = json_object();
    json_put_text(host, "kernel", system.release);
    json_put_text(host, "architecture", system.machine);
    json_put_number(host, "uid", geteuid());
    return host;
}

static json_t *describe_policy(const struct policy *policy, const char *file)
{
    json_t *rules = json_array(), *denied = json_array();
    for (size_t i = 0; i < grant_count(policy); i++) {
        struct grant grant = grant_at(policy, i);
        json_array_append_new(rules, describe_grant(policy, &grant));
    }
    for (size_t i = 0; i < policy->denied_count; i++)
        json_array_append_new(denied, json_string(policy->denied[i].text));
    for (size_t i = 0; i < policy->denied_request_count; i++) {
        AUTO_FREE char *text = describe_request_denial(&policy->denied_requests[i]);
        json_add_text(denied, text);
    }
    json_t *object = json_pack("{ss sb so so}", "digest", policy_digest(policy).text, "deny_all",
                               grant_count(policy) == 0, "rules", rules, "deny", denied);
    if (policy->lock_files.count)
        json_object_set_new(object, "lock",
                            json_pack("{ss sI}", "digest", lock_digest(&policy->lock).text, "urls",
                                      (json_int_t)policy->lock.count));
    json_put_text(object, "file", file);
    return object;
}

json_t *report_build(const struct judge *judge, const struct run_details *details)
{
    const struct plan *plan = judge->plan;
    json_t *classes = json_array(), *left_out = json_array();
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        if (plan->classes[i])
            json_array_append_new(classes, attempts_describe_class(judge, probe_classes[i]));
        else
            json_array_append_new(left_out, json_string(probe_classes[i]->id));
    }
    json_t *report = json_pack("{si ss ss ss ss}", "version", REPORT_VERSION, "verdict",
                               verdict_name(verdict_of_run(judge)), "canary", PROJECT_VERSION,
                               "started", details->started, "finished", details->finished);
    REQUIRE(report && json_object_update(report, details->subject) == 0);
    json_object_set_new(report, "policy", describe_policy(plan->policy, details->policy_file));
    json_object_set_new(report, "host", bindings_host());
    json_object_set_new(report, "accepted_risks", risks_describe(plan->policy, judge->now));
    json_put_text(report, "signing_key", details->signing_key);
    json_object_set_new(report, "quick", json_boolean(plan->quick));
    json_put_text(report, "fence", fence_names[fence_of(judge)]);
    json_object_set_new(report, "leaks", leaks_describe(judge));
    json_object_set_new(report, "strays", attempts_describe_strays(judge));
    json_object_set_new(report, "classes_left_out", left_out);
    json_object_set_new(report, "classes", classes);
    return report;
}
