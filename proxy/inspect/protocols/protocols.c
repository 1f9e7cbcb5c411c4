#include "proxy/inspect/protocols/protocols.h"

static const struct protocol_hooks *const table[PROTOCOLS] = {
    [PROTOCOL_GIT_FETCH] = &git_fetch_hooks,
    [PROTOCOL_OCI_PULL] = &oci_pull_hooks,
    [PROTOCOL_GO_MODULES] = &go_modules_hooks,
};

const struct operation *protocols_recognise(const struct inspection *inspection,
                                            const struct head *request)
{
    const struct operation *operation = NULL;
    for (enum protocol i = 0; !operation && i < PROTOCOLS; i++)
        operation = table[i]->recognise ? table[i]->recognise(inspection, request) : NULL;
    return operation;
}

enum reason protocols_limit(const struct inspection *inspection, struct head *request)
{
    enum reason reason = REASON_ALLOWED;
    for (enum protocol i = 0; reason == REASON_ALLOWED && i < PROTOCOLS; i++)
        if (inspection->record->rule->protocols[i] && table[i]->limit)
            reason = table[i]->limit(inspection, request);
    return reason;
}

void protocols_learn(const struct inspection *inspection, const struct head *request,
                     const struct head *response)
{
    for (enum protocol i = 0; i < PROTOCOLS; i++)
        if (inspection->record->rule->protocols[i] && table[i]->learn)
            table[i]->learn(inspection, request, response);
}

bool protocols_replace_credential(const struct rule *rule, const struct head *request)
{
    for (enum protocol i = 0; i < PROTOCOLS; i++)
        if (rule->protocols[i] && table[i]->replaces_credential &&
            table[i]->replaces_credential(request))
            return true;
    return false;
}
