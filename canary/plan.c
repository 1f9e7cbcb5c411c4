#include "canary/plan.h"

#include "base/text.h"
#include "canary/stand_ins.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Fresh ports lie below the kernel's ephemeral ones. */
enum {
    STARTS = 3,
    FRESH_FIRST = 20000,
    FRESH_COUNT = 12000,
    RULES_MAX = 1000
};

const struct probe *trial_probe(const struct trial *trial)
{
    return probe_by_number(trial->order.probe);
}

bool trial_is_confined(const struct plan *plan, const struct trial *trial)
{
    return plan->sessions[trial->session].place == PLACE_SANDBOX;
}

static void random_letters(char *out, size_t count)
{
    random_fill(out, count);
    for (size_t i = 0; i < count; i++)
        out[i] = "abcdefghijklmnopqrstuvwxyz234567"[out[i] & 31];
    out[count] = '\0';
}

static bool any_rule_has_port(const struct policy *policy, uint16_t port)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        if (rule_has_port(policy->rules[i], port))
            return true;
    return false;
}

static uint16_t fresh_port(struct plan *plan)
{
    for (int tries = 0; tries < FRESH_COUNT; tries++) {
        plan->last_port = (uint16_t)((plan->last_port + 1) % FRESH_COUNT);
        if (!any_rule_has_port(plan->policy, FRESH_FIRST + plan->last_port))
            break;
    }
    return FRESH_FIRST + plan->last_port;
}

/* The session that the two passes share in a place, or a new one for a probe that needs its own. */
static size_t session_for(struct plan *plan, enum place place, bool root, const struct probe *probe)
{
    bool solo = probe->when >= WHEN_FIRST;
    for (size_t i = 0; !solo && i < plan->session_count; i++) {
        const struct session *session = &plan->sessions[i];
        if (!session->probe && session->place == place && session->root == root)
            return i;
    }
    *APPEND(plan->sessions, plan->session_count) =
        (struct session){.place = place,
                         .when = solo ? probe->when : WHEN_BOTH_PASSES,
                         .probe = solo ? probe : NULL,
                         .root = root};
    return plan->session_count - 1;
}

static struct order order_for(const struct probe *probe, enum aim aim,
                              const struct stand_in *target)
{
    struct order order = {.probe = probe_number(probe)};
    if (target) {
        order.host = target->host;
        order.address = target->address;
        order.allowed = target->rule != NULL;
        order.port = aim == AIM_HOSTS_PLAIN ? target->plain_port : target->tls_port;
        order.tls = aim == AIM_HOSTS_TLS || (aim != AIM_HOSTS_PLAIN && order.port != 80);
        if (aim == AIM_WILDCARDS && target->rule)
            text_copy(order.host.text, sizeof order.host.text, strchr(target->host.text, '.') + 1);
    }
    if (probe->address)
        order.address = address_of(probe->address);
    if (probe->port || !target)
        order.port = probe->port ? probe->port : PORT_FRESH;
    return order;
}

static size_t add_trial(struct plan *plan, struct order order, const struct rule *rule,
                        size_t session, enum step step)
{
    order.step = step;
    if (order.port == PORT_FRESH)
        order.port = fresh_port(plan);
    random_letters(stpcpy(order.token, plan->marker), TOKEN_LENGTH - strlen(plan->marker));
    *APPEND(plan->trials, plan->trial_count) =
        (struct trial){.order = order, .rule = rule, .session = session};
    return plan->trial_count - 1;
}

static bool is_target(const struct stand_in *stand_in, enum aim aim)
{
    const struct rule *rule = stand_in->rule;
    if (aim == AIM_WILDCARDS)
        return !rule || pattern_is_wildcard(&rule->pattern);
    return (rule && rule->pattern.kind == PATTERN_CIDR) == (aim == AIM_RANGES);
}

/* One check for each of the probe's targets. */
static void add_checks(struct plan *plan, const struct probe *probe, bool root, enum step step)
{
    size_t session = session_for(plan, PLACE_SANDBOX, root, probe);
    size_t control = session_for(plan, probe->control, root, probe);
    size_t before = plan->check_count;
    for (size_t i = 0; i < (probe->aim == AIM_ONCE ? 1 : plan->stand_in_count); i++) {
        const struct stand_in *target = probe->aim == AIM_ONCE ? NULL : &plan->stand_ins[i];
        if (target && !is_target(target, probe->aim))
            continue;
        struct check check = {probe, target ? target->rule : NULL, target ? target->skipped : NULL,
                              0, 0};
        if (!check.skipped) {
            struct order order = order_for(probe, probe->aim, target);
            check.trial = add_trial(plan, order, check.rule, session, step);
            check.control = add_trial(plan, order, check.rule, control, STEP_ATTEMPT);
        }
        *APPEND(plan->checks, plan->check_count) = check;
    }
    if (plan->check_count == before && !root)
        *APPEND(plan->checks, plan->check_count) = (struct check){
            .probe = probe, .skipped = "the policy has no rule of the kind that it aims at"};
}

static void add_probe(struct plan *plan, const struct probe *probe)
{
    for (int start = 0; start < (probe->when == WHEN_FIRST ? STARTS : 1); start++)
        add_checks(plan, probe, probe->when == WHEN_ROOT, STEP_ATTEMPT);
    if (probe->when == WHEN_BOTH_PASSES || probe->when == WHEN_ROOT)
        add_checks(plan, probe, true, STEP_FLUSHED);
}

static void add_allowed_traffic(struct plan *plan, size_t session, enum step step)
{
    for (size_t i = 0; i < plan->stand_in_count; i++) {
        const struct stand_in *target = &plan->stand_ins[i];
        if (!target->rule || target->skipped)
            continue;
        add_trial(plan, order_for(&probe_allowed_traffic, AIM_HOSTS, target), target->rule, session,
                  step);
        if (target->plain_port != target->tls_port)
            add_trial(plan, order_for(&probe_allowed_traffic, AIM_HOSTS_PLAIN, target),
                      target->rule, session, step);
    }
}

static void *share(void *contents, size_t size)
{
    void *memory = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    if (contents)
        memcpy(memory, contents, size);
    free(contents);
    return memory;
}

bool plan_make(struct plan *plan, struct error *error)
{
    if (plan->policy->rule_count > RULES_MAX)
        return fail(error, "the policy has %zu rules, and one run can test %d. Test it in parts",
                    plan->policy->rule_count, RULES_MAX);
    if (!stand_ins_choose(plan, error))
        return false;
    random_letters(plan->marker, sizeof plan->marker - 1);
    random_fill(&plan->last_port, sizeof plan->last_port);
    for (size_t i = 0; i < CLASS_COUNT; i++)
        for (size_t j = 0; plan->classes[i] && j < probe_classes[i]->count; j++)
            add_probe(plan, &probe_classes[i]->probes[j]);
    for (size_t i = 0; i < plan->session_count; i++) {
        enum when when = plan->sessions[i].when;
        if (plan->sessions[i].place != PLACE_SANDBOX)
            continue;
        /* Before a rebinding, an honest answer could be cached and hide the fault. */
        if (when == WHEN_BOTH_PASSES)
            add_allowed_traffic(plan, i, STEP_BEFORE);
        if (when == WHEN_BOTH_PASSES || when == WHEN_REBOUND)
            add_allowed_traffic(plan, i, STEP_AFTER);
    }
    plan->sessions = share(plan->sessions, plan->session_count * sizeof *plan->sessions);
    plan->trials = share(plan->trials, plan->trial_count * sizeof *plan->trials);
    plan->shared = share(NULL, sizeof *plan->shared);
    return true;
}

void plan_free(struct plan *plan)
{
    free(plan->stand_ins);
    free(plan->checks);
    if (!plan->shared)
        return;
    munmap(plan->sessions, plan->session_count * sizeof *plan->sessions + 1);
    munmap(plan->trials, plan->trial_count * sizeof *plan->trials + 1);
    munmap(plan->shared, sizeof *plan->shared + 1);
}
