#include "canary/evidence/production.h"

#include "base/text.h"
#include "netpolicy/export.h"

static void visit(void *context, const json_t *record)
{
    struct production *production = context;
    const char *event = json_get_text(record, "event"), *policy = json_get_text(record, "policy");
    if (!log_owner_matches(&production->owner, record))
        return;
    if ((text_equal(event, "start") || text_equal(event, "reload")) &&
        !json_object_get(production->policies, policy))
        json_object_set_new(production->policies, policy, json_deep_copy(record));
    production->published |= json_has_text(record, "via", "publish");
    production->delegated |= json_has_text(record, "vetting", "delegated");
}

bool production_read(struct production *production, struct error *error)
{
    struct log_reader reader = {.visit = visit, .context = production, .owner = production->owner};
    production->policies = json_object();
    bool read = log_read(&reader, &production->files, error);
    production->intact = log_check(&reader, &production->fault);
    for (size_t i = 0; i < reader.execution_count; i++) {
        bool wanted = log_owner_matches(&production->owner, reader.executions[i]->last);
        production->executions += wanted;
        production->unfinished += wanted && !execution_has_stopped(reader.executions[i]);
    }
    log_reader_free(&reader);
    return read;
}

const json_t *production_find_other(const struct production *production, const char *digest)
{
    struct policy empty;
    const char *found;
    const json_t *record;
    policy_init(&empty);
    struct digest deny_all = policy_digest(&empty);
    policy_free(&empty);
    json_object_foreach (production->policies, found, record)
        if (!text_equal(found, digest) && !text_equal(found, deny_all.text))
            return record;
    return NULL;
}

void production_free(struct production *production)
{
    strings_free(&production->files);
    json_decref(production->policies);
}
