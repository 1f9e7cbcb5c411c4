/*
 * The policy's kernel form: one `inet` table in the sandbox and one in the gateway. Both let
 * through only DNS, and TCP to pinned addresses and to the ranges that rules name. Everything else
 * is counted, logged at a bounded rate, and refused at once. The proxy decides on what passes.
 */
#pragma once

#include "netpolicy/policy.h"

/* Each `netlink` is a NETLINK_NETFILTER socket in the namespace to protect. */
MUST_CHECK bool tables_load_sandbox(int netlink, const struct policy *policy, struct error *error);
MUST_CHECK bool tables_load_gateway(int netlink, const struct policy *policy, struct error *error);
