#include "proxy/inspect/protocols/protocols.h"

static const struct protocol_hooks *const table[] = {
    [PROTOCOL_GIT_FETCH] = &git_hooks, /* which has git-push too */
    [PROTOCOL_OCI_PULL] = &oci_pull_hooks,
    [PROTOCOL_GO_MODULES] = &go_modules_hooks,
};

bool protocols_read_response(const struct inspection *inspection)
{
    const struct operation *operation = inspection->operation;
    return operation && (operation->read_response || operation->read_document);
}

const struct operation *protocols_recognise(const struct inspection *inspection,
                                            const struct head *request)
{
    const struct operation *operation = NULL;
    for (size_t i = 0; !operation && i < COUNT(table); i++)
        operation = table[i]->recognise ? table[i]->recognise(inspection, request) : NULL;
    return operation;
}

enum reason protocols_limit(const struct inspection *inspection, struct head *request)
{
    enum reason reason = REASON_ALLOWED;
    for (size_t i = 0; reason == REASON_ALLOWED && i < COUNT(table); i++)
        if (inspection->record->rule->protocols[i] && table[i]->limit)
            reason = table[i]->limit(inspection, request);
    return reason;
}

void protocols_learn(const struct inspection *inspection, const struct head *request,
                     const struct head *response)
{
    for (size_t i = 0; i < COUNT(table); i++)
        if (inspection->record->rule->protocols[i] && table[i]->learn)
            table[i]->learn(inspection, request, response);
}

bool protocols_replace_credential(const struct rule *rule, const struct head *request)
{
    for (size_t i = 0; i < COUNT(table); i++)
        if (rule->protocols[i] && table[i]->replaces_credential &&
            table[i]->replaces_credential(request))
            return true;
    return false;
}
