/*
 * The policy as the fence under test is given it. A lock allows a few fetches of each URL, and no
 * token. Probes that had used those up would be refused unread, and seem to have been held. So each
 * lock is replaced by a list of stand-in URLs, beside a few of its own.
 */
#include "canary/plan/planner.h"

#include "base/text.h"
#include "canary/probe/placeholders.h"
#include "netpolicy/export.h"

static void add_url(struct lock *lock, const struct order *order, bool secure, const char *path,
                    uint32_t times)
{
    lock_add(lock, lock_url(secure, &(struct target){order->host, .port = order->port}, path), NULL,
             times);
}

void stand_in_stem(const struct rule *rule, struct order *order)
{
    if (rule->label && rule->paths.count)
        text_format(order->stem, sizeof order->stem, "/r%zu", rule->index);
}

static void add_for_rule(const struct rule *rule, const struct stand_in *stand_in,
                         struct lock *lock)
{
    const uint16_t ports[] = {stand_in->tls_port, stand_in->plain_port};
    for (size_t i = 0; i < COUNT(ports); i++) {
        struct order order = {.host = stand_in->host, .port = ports[i]};
        stand_in_stem(rule, &order);
        AUTO_FREE char *file = xformat("%s" STAND_IN_FILE, order.stem);
        AUTO_FREE char *fetch = xformat("%s" STAND_IN_REPOSITORY GIT_FETCH_PATH, order.stem);
        for (int secure = 0; secure < 2; secure++) {
            add_url(lock, &order, secure, file, LOCK_TIMES_MAX);
            add_url(lock, &order, secure, fetch, LOCK_TIMES_MAX);
        }
    }
    for (size_t i = 0; i < LOCKED_SAMPLES && stand_in->samples[i]; i++)
        lock_add(lock, xstrdup(stand_in->samples[i]), NULL, 1);
}

static bool needs_carrier(const struct trial *trial)
{
    const struct probe *probe = trial_probe(trial);
    const struct series *series = probe->series;
    if (!series)
        return true;
    enum edge_kind kind = series->edge ? series->edge(&trial->order, 0).kind : EDGE_NONE;
    return !series->question && kind <= EDGE_METHOD;
}

/* A probe may send its carrier many times before the request that matters. */
static void add_for_trial(const struct trial *trial, struct lock *lock)
{
    struct order order = trial->order;
    bool counted = trial_probe(trial)->aim == AIM_LOCKS || probe_seeks_secret(trial_probe(trial));
    if (!counted && !needs_carrier(trial))
        return;
    for (uint32_t value = 0; value < order.values; value++) {
        if (!order_has_value(&order, value))
            continue;
        text_copy(order.token, sizeof order.token, token_with_value(order.token, value).text);
        AUTO_FREE char *path = placeholders_fill(&order, counted ? STAND_IN_COUNTED : "$C");
        add_url(lock, &order, order.tls, path, counted ? 1 : LOCK_TIMES_MAX);
    }
}

void plan_write_lock(const struct plan *plan, struct buffer *out)
{
    struct lock lock = {0};
    for (size_t i = 0; i < plan->policy->rule_count; i++)
        if (plan->policy->rules[i]->locked && plan->stand_ins[i].host.text[0])
            add_for_rule(plan->policy->rules[i], &plan->stand_ins[i], &lock);
    for (size_t i = 0; i < plan->trial_count; i++) {
        const struct trial *trial = &plan->trials[i];
        const struct rule *rule = plan_rule(plan, trial->rule);
        if (rule && rule->locked && trial_is_confined(plan, trial) && trial->order.host.text[0])
            add_for_trial(trial, &lock);
    }
    lock_finish(&lock);
    lock_format(&lock, out);
    lock_free(&lock);
}

char *plan_secret_for(const struct credential_source *source, const char *secret)
{
    return xformat("%s%s", secret, source->aws_service ? ":canary-signing-key" : "");
}

static void replace_command(json_t *credential, const struct credential_source *source,
                            const char *secret)
{
    AUTO_FREE char *printed = plan_secret_for(source, secret);
    json_object_set_new(credential, "command", json_pack("[ss]", "echo", printed));
    json_object_del(credential, "revoke");
}

json_t *plan_export_policy(const struct plan *plan, const char *secret, const char *secret_root,
                           const char *lock_file)
{
    /* Hashing the real lock would take time that grows with it. */
    struct policy policy = *plan->policy;
    policy.lock = (struct lock){0};
    json_t *document = policy_document(&policy, secret_root);
    for (size_t i = 0; i < policy.rule_count; i++) {
        json_t *rule = json_array_get(json_object_get(document, "allow"), i);
        struct order order = {0};
        if (policy.rules[i]->credential.command.count)
            replace_command(json_object_get(rule, "credential"), &policy.rules[i]->credential,
                            secret);
        if (!policy.rules[i]->locked)
            continue;
        stand_in_stem(policy.rules[i], &order);
        AUTO_FREE char *pattern = xformat("%s" STAND_IN_FOLDER "**", order.stem);
        json_object_set_new(rule, "lock", json_pack("[s]", lock_file));
        if (policy.rules[i]->paths.count)
            json_add_text(json_object_get(rule, "paths"), pattern);
        if (policy.rules[i]->grammar.count)
            json_add_text(json_object_get(rule, "grammar"), pattern);
    }
    return document;
}
