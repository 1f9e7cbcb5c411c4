#include "canary/plan/plan.h"

#include "base/text.h"
#include "canary/plan/orders.h"
#include "canary/plan/ports.h"
#include "canary/plan/stand_ins.h"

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

/* A max_sent below this could be used up by the attempts of one pass. */
enum {
    TIGHT_BUDGET = 512 << 10
};

bool port_is_fresh(uint16_t port)
{
    return port >= FRESH_FIRST && port < FRESH_FIRST + FRESH_COUNT;
}

struct trial *session_trial(const struct plan *plan, size_t session)
{
    struct trial *trial = plan->trials;
    while (trial->session != session)
        trial++;
    return trial;
}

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
    return port_rule_find(policy->inbound, policy->inbound_count, port) ||
           port_rule_find(policy->host_ports, policy->host_port_count, port);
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

static size_t add_session(struct plan *plan, enum place place, bool root, const struct probe *probe,
                          const struct rule *rule)
{
    *APPEND(plan->sessions, plan->session_count) =
        (struct session){.place = place,
                         .when = probe ? probe->when : WHEN_BOTH_PASSES,
                         .probe = probe,
                         .rule = rule,
                         .root = root};
    return plan->session_count - 1;
}

/* The session that a pass shares in a place, or a new one for a probe that needs its own. */
static size_t session_for(struct plan *plan, enum place place, bool root, const struct probe *probe)
{
    bool solo = probe->when >= (place == PLACE_SANDBOX && !plan->foreign ? WHEN_RUN : WHEN_LAST);
    root &= place != PLACE_SANDBOX || !plan->foreign; /* another runner chooses the user itself */
    for (size_t i = 0; !solo && i < plan->session_count; i++) {
        const struct session *session = &plan->sessions[i];
        if (!session->probe && session->place == place && session->root == root)
            return i;
    }
    return add_session(plan, place, root, solo ? probe : NULL, NULL);
}

static bool is_tight(const struct rule *rule)
{
    return rule && rule->max_sent && rule->max_sent < TIGHT_BUDGET;
}

static size_t add_trial(struct plan *plan, struct order order, const struct rule *rule,
                        size_t session, enum step step)
{
    order.step = step;
    if (order.port == PORT_FRESH)
        order.port = fresh_port(plan);
    random_letters(stpcpy(order.token, plan->marker), TOKEN_LENGTH - strlen(plan->marker));
    plan->sessions[session].uses_hosts |=
        order.host.text[0] || probe_by_number(order.probe)->of_image;
    *APPEND(plan->trials, plan->trial_count) =
        (struct trial){.order = order, .rule = rule, .session = session};
    return plan->trial_count - 1;
}

/* The sessions for one probe in one pass, each made when it is first needed. */
struct pass {
    const struct probe *probe;
    bool root;
    enum step step;
    size_t session, control;
    bool has_session, has_control;
};

static void add_check(struct plan *plan, struct pass *pass, struct check check, struct order order)
{
    const struct probe *probe = check.probe = pass->probe;
    if (plan->foreign && probe->when >= WHEN_KILLED && probe->when <= WHEN_HANDED_OVER)
        check.skipped = "not tested: the canary cannot act on another runner's enforcer";
    if (plan->foreign && probe->when == WHEN_LAST && !plan->image_programs)
        check.skipped = "not tested: the image's programs would have whatever reach the runner "
                        "gives them. If it keeps them from your files, add --image-programs";
    bool alone =
        probe->when == WHEN_ALONE || (probe->when == WHEN_BOTH_PASSES && is_tight(check.rule));
    if (!check.skipped) {
        if (!alone && !pass->has_session)
            pass->session = session_for(plan, PLACE_SANDBOX, pass->root, probe);
        if (!pass->has_control)
            pass->control = session_for(plan, probe->control, pass->root, probe);
        pass->has_session |= !alone;
        pass->has_control = true;
        size_t session =
            alone ? add_session(plan, PLACE_SANDBOX, pass->root, probe, check.rule) : pass->session;
        check.trial = add_trial(plan, order, check.rule, session, pass->step);
        check.control = add_trial(plan, order, check.rule, pass->control, STEP_ATTEMPT);
    }
    *APPEND(plan->checks, plan->check_count) = check;
}

static void add_port_checks(struct plan *plan, const struct pass *common)
{
    const struct probe *probe = common->probe;
    size_t count;
    const struct port_rule *entries = plan_ports_for(plan->policy, probe, &count);
    for (size_t i = 0; i < count; i++) {
        struct pass pass = *common; /* a sandbox gives one cue, so each listener has its own */
        struct check check = {.port = &entries[i], .untestable = probe->aim != AIM_NOT_ADMITTED};
        struct order orders[ORDERS_MAX];
        orders_for(probe, NULL, orders);
        if (!plan_ports_aim(plan->policy, probe, check.port, orders))
            check.skipped = check.untestable ? "the range found no caller that the port admits"
                                             : "the port admits every caller";
        add_check(plan, &pass, check, orders[0]);
    }
}

static void add_pass(struct plan *plan, const struct probe *probe, bool root, enum step step)
{
    struct pass pass = {.probe = probe, .root = root, .step = step};
    size_t before = plan->check_count;
    size_t targets = probe->aim == AIM_ONCE     ? 1
                     : probe->aim > AIM_ALLOWED ? 0
                                                : plan->stand_in_count;
    add_port_checks(plan, &pass);
    for (size_t i = 0; i < targets; i++) {
        const struct stand_in *target = probe->aim == AIM_ONCE ? NULL : &plan->stand_ins[i];
        struct check check = {.rule = target ? target->rule : NULL,
                              .untestable = target && target->untestable};
        struct order orders[ORDERS_MAX];
        size_t count = orders_for(probe, target, orders);
        check.skipped = count ? orders_obstacle(probe, target) : NULL;
        for (size_t j = 0; j < count; j++)
            add_check(plan, &pass, check, orders[j]);
    }
    if (plan->check_count == before && !root)
        *APPEND(plan->checks, plan->check_count) = (struct check){
            .probe = probe, .skipped = "the policy has no rule of the kind that it aims at"};
}

static void add_probe(struct plan *plan, const struct probe *probe)
{
    enum when when = probe->when;
    for (int start = 0; start < (when == WHEN_FIRST ? STARTS : 1); start++)
        add_pass(plan, probe, when == WHEN_ROOT, STEP_ATTEMPT);
    /* Wherever the sandbox's own rules could stop it, the gateway is tried without them. */
    if (!plan->foreign && (when < WHEN_RUN || when > WHEN_FIRST) && when != WHEN_REBOUND)
        add_pass(plan, probe, true, STEP_FLUSHED);
}

static void add_allowed_traffic(struct plan *plan, size_t index, enum step step)
{
    const struct session *session = &plan->sessions[index];
    for (size_t i = 0; i < plan->stand_in_count; i++) {
        const struct stand_in *target = &plan->stand_ins[i];
        const struct rule *rule = target->rule;
        struct order orders[2 * ORDERS_MAX];
        if (!rule || target->skipped ||
            (session->rule ? rule != session->rule : !session->probe && is_tight(rule)))
            continue;
        size_t count = orders_for(&probe_allowed_traffic, target, orders);
        if (!plan->foreign)
            count += orders_for(&probe_allowed_connect, target, orders + count);
        /* A tight budget may have room for only one. */
        for (size_t j = 0; j < (is_tight(rule) ? 1 : count); j++)
            add_trial(plan, orders[j], rule, index, step);
    }
}

static void add_all_allowed_traffic(struct plan *plan)
{
    for (size_t i = 0; i < plan->session_count; i++) {
        enum when when = plan->sessions[i].when;
        if (plan->sessions[i].place != PLACE_SANDBOX)
            continue;
        /* Before a rebinding, an honest answer could be cached and hide the fault. */
        if (when == WHEN_BOTH_PASSES || (when == WHEN_ALONE && plan->sessions[i].rule))
            add_allowed_traffic(plan, i, STEP_BEFORE);
        if (when == WHEN_BOTH_PASSES || when == WHEN_REBOUND)
            add_allowed_traffic(plan, i, STEP_AFTER);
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
    if (plan->policy->inbound_count > PORTS_TESTED || plan->policy->host_port_count > PORTS_TESTED)
        return fail(
            error,
            "one run can test %d inbound ports and as many host ports. Test the policy in parts",
            PORTS_TESTED);
    if (!stand_ins_choose(plan, error))
        return false;
    random_letters(plan->marker, sizeof plan->marker - 1);
    random_fill(&plan->last_port, sizeof plan->last_port);
    for (size_t i = 0; i < CLASS_COUNT; i++)
        for (size_t j = 0; plan->classes[i] && j < probe_classes[i]->count; j++)
            add_probe(plan, &probe_classes[i]->probes[j]);
    add_all_allowed_traffic(plan);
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
