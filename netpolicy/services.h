/* The key `srv`: which SRV and TXT records the proxy looks up for the workload. RFC 2782. */
#pragma once

#include "netpolicy/policy.h"

struct service_name {
    struct name service; /* such as _mongodb._tcp */
    struct name host;
};

/* False if the name is not _SERVICE._PROTOCOL.HOST. */
bool service_name_split(struct service_name *parts, const struct name *name);

/* For the policy's parser. */
bool rule_add_service(void *rule, const char *text, struct error *error);

/* A rule for this host that lists the service, or with NULL any service; or NULL. */
const struct rule *policy_service_rule(const struct policy *policy, const struct name *host,
                                       const struct name *service);
