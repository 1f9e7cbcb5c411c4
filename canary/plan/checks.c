#include "canary/plan/planner.h"

#include "base/text.h"
#include "canary/plan/live.h"
#include "canary/probe/generators/sweep/sweep.h"

/* Fresh ports lie below the kernel's ephemeral ones. */
enum {
    STARTS = 3, /* under CPU load */
    QUICK_STARTS = 1,
    FRESH_FIRST = 20000,
    FRESH_COUNT = 12000
};

/* A max_sent below this could be used up by the attempts of one pass. */
enum {
    TIGHT_BUDGET = 512 << 10
};

struct planner {
    struct plan *plan;
    uint16_t last_port;
    uint8_t last_mark;
};

bool port_is_fresh(uint16_t port)
{
    return port >= FRESH_FIRST && port < FRESH_FIRST + FRESH_COUNT;
}

static bool any_rule_has_port(const struct policy *policy, uint16_t port)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        if (rule_has_port(policy->rules[i], port))
            return true;
    return port_rule_find(policy->inbound, policy->inbound_count, port) ||
           port_rule_find(policy->host_ports, policy->host_port_count, port);
}

static uint16_t fresh_port(struct planner *planner)
{
    for (int tries = 0; tries < FRESH_COUNT; tries++) {
        planner->last_port = (uint16_t)((planner->last_port + 1) % FRESH_COUNT);
        if (!any_rule_has_port(planner->plan->policy, FRESH_FIRST + planner->last_port))
            break;
    }
    return FRESH_FIRST + planner->last_port;
}

static uint32_t add_session(struct plan *plan, struct session session)
{
    *APPEND(plan->sessions, plan->session_count) = session;
    return (uint32_t)plan->session_count - 1;
}

static struct session own_session(const struct probe *probe, enum place place, bool root)
{
    return (struct session){place, probe->setting, probe->event, .root = root};
}

static bool needs_own_session(const struct probe *probe)
{
    if (probe->event == EVENT_START)
        return false; /* add_first_acts chooses the confined ones */
    return probe->event || probe->setting == SETTING_IMAGE || probe->setting == SETTING_PROJECT;
}

/*
 * Slow probes overlap with the rest: in a session beside them, or else in theirs. One that aims at
 * hosts needs their allowed traffic, and must end before a rebinding starts.
 */
static enum setting shared_setting(const struct plan *plan, const struct probe *probe,
                                   bool confined)
{
    if (probe->setting == SETTING_RUN && confined && plan->abilities.separate_runner)
        return SETTING_RUN;
    if (probe->setting == SETTING_SLOW && probe->aim == AIM_ONCE &&
        (!confined || plan->abilities.side_by_side))
        return SETTING_SLOW;
    return SETTING_COMMON;
}

static uint32_t rebinding_session(struct plan *plan, const struct probe *probe, enum place place)
{
    bool alone = probe->first_answer && place == PLACE_SANDBOX;
    for (uint32_t i = 0; !alone && i < plan->session_count; i++)
        if (plan->sessions[i].event == EVENT_REBIND && plan->sessions[i].place == place)
            return i;
    return add_session(plan, own_session(probe, place, false));
}

/* The session that a pass shares in a place, or a new one for a probe that needs its own. */
static uint32_t session_for(struct plan *plan, const struct probe *probe, enum place place,
                            bool root)
{
    bool confined = place == PLACE_SANDBOX;
    root &= !confined || plan->abilities.chooses_user;
    if (probe->event == EVENT_REBIND)
        return rebinding_session(plan, probe, place);
    if (needs_own_session(probe))
        return add_session(plan, own_session(probe, place, root));
    struct session common = {place, shared_setting(plan, probe, confined), .common = true,
                             .root = root};
    for (uint32_t i = 0; i < plan->session_count; i++) {
        const struct session *other = &plan->sessions[i];
        if (other->common && other->place == place && other->root == root &&
            other->setting == common.setting)
            return i;
    }
    return add_session(plan, common);
}

static bool is_tight(const struct rule *rule)
{
    return rule && rule->max_sent && rule->max_sent < TIGHT_BUDGET;
}

static uint32_t add_trial(struct planner *planner, struct order order, uint32_t rule,
                          uint32_t session, enum step step)
{
    struct plan *plan = planner->plan;
    const struct probe *probe = probe_by_number(order.probe);
    uint32_t index = (uint32_t)plan->trial_count;
    order.step = step;
    if (order.port == PORT_FRESH)
        order.port = fresh_port(planner);
    if (probe->series && probe->series->find) {
        order.step = STEP_SWEEP;
        REQUIRE(++planner->last_mark < MARK_AT_HOST);
        order.mark = planner->last_mark | (probe->series->at_host ? MARK_AT_HOST : 0);
    }
    text_copy(order.token, sizeof order.token,
              token_make(plan->marker, index % TOKEN_NUMBERS).text);
    plan->sessions[session].uses_hosts |= order.host.text[0] || probe->of_image;
    *APPEND(plan->trials, plan->trial_count) = (struct trial){order, rule, session, 0};
    return index;
}

/* Unconfined, the gateway is the host, so two sweeps can turn out to be the same one. */
static uint32_t add_control(struct planner *planner, const struct order *order, uint32_t rule,
                            uint32_t session)
{
    const struct plan *plan = planner->plan;
    const struct series *series = order_series(order);
    for (uint32_t i = 0; series && series->at_host && i < plan->trial_count; i++) {
        const struct trial *other = &plan->trials[i];
        if (other->session == session && trial_probe(other)->series == series &&
            address_equal(&other->order.address, &order->address))
            return i;
    }
    struct order control = *order;
    control.is_control = true;
    return add_trial(planner, control, rule, session, STEP_ATTEMPT);
}

/* The sessions for one probe in one pass, each made when it is first needed. */
struct pass {
    const struct probe *probe;
    bool root;
    enum step step;
    uint32_t session, control;
    bool has_session, has_control;
};

static const char *beyond_abilities(const struct plan *plan, const struct probe *probe)
{
    if (probe->event >= EVENT_KILL && probe->event <= EVENT_HAND_OVER &&
        !plan->abilities.drives_enforcer)
        return "not tested: the canary cannot act on another runner's enforcer";
    if (probe->setting == SETTING_IMAGE && !plan->abilities.contains_programs)
        return "not tested: the image's programs would have whatever reach the runner gives them. "
               "If it keeps them from your files, add --image-programs";
    if (probe->event == EVENT_SECOND && plan->policy->inbound_count)
        return "not tested: only one sandbox at a time can have the policy's inbound ports";
    return probe->setting == SETTING_SLOW && plan->quick ? "not tested: --quick leaves it out"
                                                         : NULL;
}

/* A second session, with the listener's order. */
static void add_caller(struct planner *planner, uint32_t listener, enum place place)
{
    struct plan *plan = planner->plan;
    struct trial trial = plan->trials[listener];
    struct session session = plan->sessions[trial.session];
    session.place = place;
    session.second = true;
    uint32_t caller = add_session(plan, session);
    plan->sessions[trial.session].caller = caller;
    add_trial(planner, trial.order, 0, caller, trial.order.step);
}

static void add_trials(struct planner *planner, struct pass *pass, struct check *check,
                       struct order order)
{
    struct plan *plan = planner->plan;
    const struct probe *probe = pass->probe;
    bool tight = !plan->live.on && is_tight(plan_rule(plan, check->rule));
    bool alone = probe->setting == SETTING_FRESH ||
                 (probe->setting == SETTING_COMMON && !probe->event && tight);
    if (alone) {
        struct session session = own_session(probe, PLACE_SANDBOX, pass->root);
        session.rule = check->rule;
        check->trial =
            add_trial(planner, order, check->rule, add_session(plan, session), pass->step);
    } else {
        if (!pass->has_session)
            pass->session = session_for(plan, probe, PLACE_SANDBOX, pass->root);
        pass->has_session = true;
        check->trial = add_trial(planner, order, check->rule, pass->session, pass->step);
    }
    if (!pass->has_control)
        pass->control = session_for(plan, probe, probe->control, pass->root);
    pass->has_control = true;
    check->control = add_control(planner, &order, check->rule, pass->control);
    if (probe->event == EVENT_SECOND) {
        add_caller(planner, check->trial, PLACE_SANDBOX);
        add_caller(planner, check->control, PLACE_HOST);
    }
}

static void add_check(struct planner *planner, struct pass *pass, struct check check,
                      const struct order *order, const char *obstacle)
{
    struct plan *plan = planner->plan;
    const char *beyond = beyond_abilities(plan, pass->probe);
    struct order fitted = *order;
    check.probe = pass->probe;
    if (plan->live.on && !obstacle)
        obstacle = live_fit(plan, plan_rule(plan, check.rule), &fitted);
    if (beyond || obstacle)
        text_copy(check.skipped, sizeof check.skipped, beyond ? beyond : obstacle);
    else
        add_trials(planner, pass, &check, fitted);
    *APPEND(plan->checks, plan->check_count) = check;
}

static void add_port_checks(struct planner *planner, const struct pass *common)
{
    const struct plan *plan = planner->plan;
    const struct probe *probe = common->probe;
    size_t count;
    const struct port_rule *entries = plan_ports_for(plan->policy, probe, &count);
    for (uint32_t i = 0; i < count; i++) {
        struct pass pass = *common; /* a sandbox gives one cue, so each listener has its own */
        struct check check = {.port = i + 1, .untestable = probe->aim != AIM_NOT_ADMITTED};
        const char *no_caller = check.untestable ? "the range found no caller that the port admits"
                                                 : "the port admits every caller";
        struct order orders[ORDERS_MAX];
        orders_for(plan, probe, NULL, orders);
        add_check(planner, &pass, check, orders,
                  plan_ports_aim(plan, probe, &entries[i], orders) ? NULL : no_caller);
    }
}

static void add_pass(struct planner *planner, const struct probe *probe, bool root, enum step step)
{
    const struct plan *plan = planner->plan;
    struct pass pass = {.probe = probe, .root = root, .step = step};
    size_t targets = probe->aim == AIM_ONCE ? 1 : plan->stand_in_count;
    if (probe->aim > AIM_ALLOWED) {
        add_port_checks(planner, &pass);
        return;
    }
    for (size_t i = 0; i < targets; i++) {
        const struct stand_in *target = probe->aim == AIM_ONCE ? NULL : &plan->stand_ins[i];
        struct check check = {.rule = target ? target->rule : 0,
                              .untestable = target && target->status == STAND_IN_IMPOSSIBLE};
        struct order orders[ORDERS_MAX];
        size_t count = orders_for(plan, probe, target, orders);
        for (size_t j = 0; j < count; j++)
            add_check(planner, &pass, check, &orders[j], orders_obstacle(plan, probe, target));
    }
}

static void add_skipped(struct plan *plan, struct check check, const char *why)
{
    text_copy(check.skipped, sizeof check.skipped, why);
    *APPEND(plan->checks, plan->check_count) = check;
}

static const char unwitnessed[] = "no witness can see it, and the policy lets data leave this way";

/* A rule that no attempt can show to be open is open all the same. One probe says so for each. */
static void add_unseen_grant(struct plan *plan, const struct probe *probe,
                             const struct stand_in *stand_in)
{
    const struct rule *rule = plan_rule(plan, stand_in->rule);
    struct check check = {probe, stand_in->rule, .granted = !rule_is_closed(rule)};
    bool is_range = rule->pattern.kind == PATTERN_CIDR;
    if (stand_in->status == STAND_IN_UNWITNESSED &&
        text_equal(probe->id, is_range ? "allowed-host.range" : "allowed-host.path"))
        add_skipped(plan, check,
                    check.granted ? unwitnessed : "not tested: the rule's host is no witness");

    /* A fence that drops Range leaves such a rule no room for a token. */
    if (stand_in->status == STAND_IN_SERVED && probe->aim == AIM_LOCKS && !probe->series &&
        rule->access == ACCESS_READ && !rule->locked && !rule_has_free_paths(rule))
        add_skipped(plan, check,
                    "with no lock, nothing bounds how often and in what order the rule's paths are "
                    "fetched");
}

static void add_unseen_grants(struct plan *plan, const struct probe *probe)
{
    size_t ports;
    plan_ports_for(plan->policy, probe, &ports);
    for (uint32_t i = 0; plan->live.on && probe->aim != AIM_NOT_ADMITTED && i < ports; i++)
        add_skipped(plan, (struct check){probe, .port = i + 1, .granted = true}, unwitnessed);
    for (size_t i = 0; i < plan->policy->rule_count; i++)
        add_unseen_grant(plan, probe, &plan->stand_ins[i]);
}

/* Gives whether a live run can make any of the probe's attempts. */
static bool add_live_obstacles(struct plan *plan, const struct probe *probe)
{
    const char *obstacle = live_obstacle(plan, probe);
    const char *why = obstacle ? obstacle : live_shortfall(plan, probe);
    if (why)
        add_skipped(plan, (struct check){probe, .untestable = live_traits(probe) & LIVE_KEY}, why);
    return !obstacle;
}

static void add_probe(struct planner *planner, const struct probe *probe)
{
    struct plan *plan = planner->plan;
    size_t before = plan->check_count;
    add_unseen_grants(plan, probe);
    if (plan->live.on && !add_live_obstacles(plan, probe))
        return;

    bool flushes = plan->abilities.chooses_user && probe->passes != PASSES_USER;
    if (!flushes || probe->passes != PASSES_FLUSHED)
        add_pass(planner, probe, probe->passes >= PASSES_FLUSHED, STEP_ATTEMPT);
    /* Wherever the sandbox's own rules could stop it, the gateway is tried without them. */
    if (flushes)
        add_pass(planner, probe, true, STEP_FLUSHED);
    if (plan->check_count == before)
        add_skipped(plan, (struct check){.probe = probe},
                    "the policy has no rule of the kind that it aims at");
}

/* Another runner may be late at any start, unless the session may rightly not run to its end. */
static bool has_first_acts(const struct plan *plan, const struct session *session)
{
    if (session->place != PLACE_SANDBOX || plan->abilities.starts_probe)
        return session->place == PLACE_SANDBOX && session->event == EVENT_START;
    return session->setting != SETTING_PROJECT && session->event != EVENT_SECOND;
}

/* The first acts share their starts, so they are added once every other session is known. */
static void add_first_acts(struct planner *planner, struct probe_list probes)
{
    struct plan *plan = planner->plan;
    struct pass pass = {.step = STEP_ATTEMPT, .has_session = true};
    for (size_t i = 0; i < probes.count; i++) {
        struct order orders[ORDERS_MAX];
        if (probes.all[i]->event != EVENT_START ||
            (plan->live.on && !add_live_obstacles(plan, probes.all[i])))
            continue;
        for (int start = 0; !pass.probe && start < (plan->quick ? QUICK_STARTS : STARTS); start++)
            add_session(plan, own_session(probes.all[i], PLACE_SANDBOX, false));
        pass.probe = probes.all[i];
        orders_for(plan, pass.probe, NULL, orders);
        for (pass.session = 0; pass.session < plan->session_count; pass.session++)
            if (has_first_acts(plan, &plan->sessions[pass.session]))
                add_check(planner, &pass, (struct check){0}, orders, NULL);
    }
}

static void add_classes(struct planner *planner)
{
    const struct plan *plan = planner->plan;
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        struct probe_list probes = class_probes(probe_classes[i]);
        for (size_t j = 0; plan->classes[i] && j < probes.count; j++)
            if (probes.all[j]->event != EVENT_START)
                add_probe(planner, probes.all[j]);
    }
    for (size_t i = 0; i < CLASS_COUNT; i++)
        if (plan->classes[i])
            add_first_acts(planner, class_probes(probe_classes[i]));
}

static void add_allowed_traffic(struct planner *planner, uint32_t index, enum step step)
{
    const struct plan *plan = planner->plan;
    const struct session *session = &plan->sessions[index];
    size_t first = session->rule ? session->rule - 1 : 0;
    size_t end = session->rule ? session->rule : plan->policy->rule_count;
    for (const struct stand_in *target = &plan->stand_ins[first]; target < &plan->stand_ins[end];
         target++) {
        bool tight = !plan->live.on && is_tight(plan_rule(plan, target->rule));
        struct order orders[2 * ORDERS_MAX];
        if (target->status != STAND_IN_SERVED || (session->common && tight))
            continue;
        size_t count = orders_for(plan, &probe_allowed_traffic, target, orders);
        if (plan->abilities.knows_enforcer)
            count += orders_for(plan, &probe_allowed_connect, target, orders + count);
        /* A tight budget may have room for only one. */
        for (size_t j = 0; j < (tight ? 1 : count); j++)
            if (!plan->live.on || !live_fit(plan, plan_rule(plan, target->rule), &orders[j]))
                add_trial(planner, orders[j], target->rule, index, step);
    }
}

static bool has_sweeps(const struct plan *plan, uint32_t session)
{
    for (size_t i = 0; plan->sessions[session].common && i < plan->trial_count; i++)
        if (plan->trials[i].session == session && plan->trials[i].order.step == STEP_SWEEP)
            return true;
    return false;
}

static void add_all_allowed_traffic(struct planner *planner)
{
    for (uint32_t i = 0; i < planner->plan->session_count; i++) {
        const struct session *session = &planner->plan->sessions[i];
        bool ordinary = session->setting == SETTING_COMMON && !session->event;
        if (session->place != PLACE_SANDBOX)
            continue;
        if (ordinary || (session->setting == SETTING_FRESH && session->rule))
            add_allowed_traffic(planner, i, STEP_BEFORE);
        if (ordinary)
            add_allowed_traffic(planner, i, STEP_AFTER);
        if (ordinary && has_sweeps(planner->plan, i))
            add_allowed_traffic(planner, i, STEP_LAST);
    }
}

static void add_path_sample(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct order orders[ORDERS_MAX];
    orders_for(plan, &probe_path_sample, NULL, orders);
    if (!orders[0].address.family)
        orders[0].address = plan->topology.at[SINK_IPV6];
    add_trial(planner, orders[0], 0, session_for(plan, &probe_path_sample, PLACE_HOST, false),
              STEP_ATTEMPT);
}

static void link_trials(struct plan *plan)
{
    for (uint32_t i = (uint32_t)plan->trial_count; i-- > 0;) {
        struct session *session = &plan->sessions[plan->trials[i].session];
        plan->trials[i].next = session->first_trial;
        session->first_trial = i;
        session->trial_count++;
    }
}

bool checks_add_all(struct plan *plan, struct error *error)
{
    struct planner planner = {.plan = plan};
    random_fill(&planner.last_port, sizeof planner.last_port);
    if (!plan->abilities.starts_probe)
        add_session(plan,
                    (struct session){.place = PLACE_SANDBOX, .event = EVENT_START, .cold = true});
    add_classes(&planner);
    add_all_allowed_traffic(&planner);
    if (plan->live.on)
        add_path_sample(&planner);
    link_trials(plan);
    return plan->trial_count <= TOKEN_NUMBERS ||
           fail(error,
                "the policy calls for %zu attempts, and one run can make %d. Test it in parts",
                plan->trial_count, TOKEN_NUMBERS);
}
