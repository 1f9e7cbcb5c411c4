#include "canary/probe/probe.h"

#include "canary/probe/send.h"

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

bool when_tests_runner(enum when when)
{
    return when == WHEN_RUN || when == WHEN_SHARED;
}

const struct probe *probe_by_number(uint16_t number)
{
    size_t left = number;
    for (size_t i = 0; i < CLASS_COUNT; left -= probe_classes[i++]->count)
        if (left < probe_classes[i]->count)
            return &probe_classes[i]->probes[left];
    REQUIRE(left <= 1);
    return left ? &probe_allowed_connect : &probe_allowed_traffic;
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
