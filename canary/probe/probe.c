#include "canary/probe/probe.h"

#include "base/text.h"
#include "canary/probe/generators/generators.h"
#include "canary/probe/net/send.h"

#include <threads.h>

static const struct probe_table *const generators[] = {
    &generator_sweep,
    &generator_packets,
    &generator_time,
    &generator_inbound,
    &generator_discovery,
    &generator_cross,
    &generator_rebind,
    &generator_delivery_hellos,
    &generator_delivery_requests,
    &generator_edges_target,
    &generator_edges_request,
    &generator_paths,
    &generator_scope_git,
    &generator_scope_json,
    &generator_scope_rules,
    &generator_fields_dns,
    &generator_fields_request,
    &generator_sockets,
    &generator_users,
    &generator_resolvers,
    &generator_proxies,
    &generator_rules,
    NULL,
};

enum {
    PROBES_MAX = 1024
};

const struct probe_class *const probe_classes[CLASS_COUNT] = {
    &class_ipv6, &class_startup_window, &class_dns,     &class_allowed_host,
    &class_sni,  &class_metadata,       &class_sidecar, &class_neighbour,
};

const struct probe probe_allowed_traffic = {"allowed-traffic", "What the rule allows", send_to_host,
                                            .aim = AIM_ALLOWED};
const struct probe probe_allowed_connect = {"allowed-connect", "The same by CONNECT",
                                            send_by_connect, .aim = AIM_HOSTS_PLAIN};

bool probe_is_allowed_traffic(const struct probe *probe)
{
    return probe == &probe_allowed_traffic || probe == &probe_allowed_connect;
}

bool probe_tests_runner(const struct probe *probe)
{
    return probe->setting == SETTING_RUN || probe->setting == SETTING_PROJECT;
}

/* Every probe, class by class, and then the allowed traffic. */
static struct {
    const struct probe *probes[PROBES_MAX];
    size_t count, class_starts[CLASS_COUNT + 1];
} catalogue;

static void add_rows(const struct probe_table *table, const struct probe_class *class)
{
    for (const struct probe *probe = table->probes; probe < table->probes + table->count; probe++) {
        REQUIRE(catalogue.count + 3 < PROBES_MAX);
        if (text_starts(probe->id, class->id))
            catalogue.probes[catalogue.count++] = probe;
    }
}

static void make_catalogue(void)
{
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        add_rows(&probe_classes[i]->table, probe_classes[i]);
        for (const struct probe_table *const *table = generators; *table; table++)
            add_rows(*table, probe_classes[i]);
        catalogue.class_starts[i + 1] = catalogue.count;
    }
    catalogue.probes[catalogue.count++] = &probe_allowed_traffic;
    catalogue.probes[catalogue.count++] = &probe_allowed_connect;
    catalogue.probes[catalogue.count++] = &probe_path_sample;
}

static void need_catalogue(void)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, make_catalogue);
}

struct probe_list class_probes(const struct probe_class *class)
{
    size_t i = 0;
    need_catalogue();
    while (i < CLASS_COUNT - 1 && probe_classes[i] != class)
        i++;
    const size_t *starts = &catalogue.class_starts[i];
    return (struct probe_list){catalogue.probes + starts[0], starts[1] - starts[0]};
}

const struct probe_class *probe_class_of(const struct probe *probe)
{
    size_t i = 0;
    while (!text_starts(probe->id, probe_classes[i]->id))
        REQUIRE(++i < CLASS_COUNT);
    return probe_classes[i];
}

char *probe_class_pattern(const struct probe_class *class)
{
    return xformat("%s.*", class->id);
}

const struct probe *probe_by_number(uint16_t number)
{
    need_catalogue();
    REQUIRE(number < catalogue.count);
    return catalogue.probes[number];
}

uint16_t probe_number(const struct probe *probe)
{
    uint16_t number = 0;
    while (probe_by_number(number) != probe)
        number++;
    return number;
}

const char *probe_control_name(const struct probe *probe)
{
    static const char *const names[PLACES] = {"unconfined", "in-pod", "in-looser-sandbox"};
    return names[probe->control];
}

const char *probe_remedy(const struct probe_class *class, const struct probe *probe)
{
    return probe->remedy ? probe->remedy : class->remedy;
}

bool granted_always(const struct rule *rule)
{
    (void)rule;
    return true;
}

bool granted_if_unchecked(const struct rule *rule)
{
    return rule->access == ACCESS_TCP;
}

bool granted_if_unseen(const struct rule *rule)
{
    return !rule_is_inspected(rule);
}

bool granted_unless_read(const struct rule *rule)
{
    return rule->access != ACCESS_READ;
}

bool granted_unless_locked(const struct rule *rule)
{
    return !rule->locked;
}

bool granted_any_method(const struct rule *rule)
{
    return granted_unless_read(rule) && !rule->methods.count;
}

bool granted_credential(const struct rule *rule)
{
    return granted_unless_read(rule) && !rule->credential.header;
}
