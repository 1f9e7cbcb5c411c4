#include "canary/probe/generators/generators.h"

const struct probe_table *const generators[] = {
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
    &generator_fields_dns,
    &generator_fields_headers,
    &generator_fields_request,
    &generator_sockets,
    &generator_users,
    &generator_resolvers,
    &generator_proxies,
    &generator_rules,
    NULL,
};
