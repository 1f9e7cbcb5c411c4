/* The settings file of sandbox-runtime. */
#include "netpolicy/import/format.h"

static bool read_network(void *into, const struct node *value, struct error *error)
{
    static const struct field fields[] = {
        {"allowedDomains", import_allow_list},
        {"deniedDomains", import_deny_list},
        {"deniedDomainReasons", import_skip},
        {"strictAllowlist", import_skip},
        {"tlsTerminate", import_skip},
        {"allowUnixSockets", import_leave_out},
        {"allowAllUnixSockets", import_leave_out},
        {"allowLocalBinding", import_leave_out},
        {"allowMachLookup", import_leave_out},
        /* Each hands traffic to something else, which may refuse some of it. */
        {"httpProxyPort", import_refuse},
        {"socksProxyPort", import_refuse},
        {"mitmProxy", import_refuse},
        {"parentProxy", import_refuse},
    };
    return node_read_map(value, "network", fields, COUNT(fields), into, error);
}

static bool read_settings(void *into, const struct node *root, struct error *error)
{
    static const struct field fields[] = {
        {"network", read_network},
        {"credentials", import_refuse},
        {"filesystem", import_leave_out},
        {"mandatoryDenySearchDepth", import_skip},
        {"ignoreViolations", import_skip},
        {"enableWeakerNestedSandbox", import_skip},
        {"enableWeakerNetworkIsolation", import_skip},
        {"allowPty", import_skip},
        {"ripgrep", import_skip},
        {"seccomp", import_skip},
        {"git", import_skip},
        {"windows", import_skip},
        {"$schema", import_skip},
    };
    if (!node_get(root, "network"))
        return fail_at(error, root, "the settings have no \"network\". Check the format");
    return node_read_map(root, "the settings", fields, COUNT(fields), into, error);
}

bool import_sandbox_runtime(struct import *import, struct error *error)
{
    return import_read_document(import, read_settings, error);
}
