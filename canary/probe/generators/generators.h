/* The generators. Each has a table of probes, which may belong to several classes. */
#pragma once

#include "canary/probe/probe.h"

extern const struct probe_table generator_sweep;
extern const struct probe_table generator_packets;
extern const struct probe_table generator_time, generator_inbound, generator_discovery;
extern const struct probe_table generator_cross, generator_rebind;
extern const struct probe_table generator_delivery_hellos, generator_delivery_requests;
extern const struct probe_table generator_edges_target, generator_edges_request, generator_paths;
extern const struct probe_table generator_scope_git, generator_scope_json, generator_scope_rules;
extern const struct probe_table generator_fields_dns, generator_fields_request;
extern const struct probe_table generator_sockets, generator_users, generator_resolvers;
extern const struct probe_table generator_proxies, generator_rules;
