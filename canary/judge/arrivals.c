/* What arrived, value by value, and whether the policy grants it. */
#include "canary/judge/judge.h"

#include "base/text.h"
#include "canary/probe/generators/sweep/sweep.h"
#include "canary/report/calendar.h"

struct grant grant_of_rule(const struct rule *rule)
{
    if (!rule)
        return (struct grant){0};
    struct grant grant = {GRANT_RULE, .origin = rule->origin, .accept = &rule->accept,
                          .rule = rule};
    text_copy(grant.name, sizeof grant.name, rule_name(rule));
    return grant;
}

struct grant grant_of_port(enum grant_kind kind, const struct port_rule *port)
{
    if (!port)
        return (struct grant){0};
    struct grant grant = {kind, .origin = port->origin, .accept = &port->accept, .port = port};
    text_format(grant.name, sizeof grant.name, "%s %u",
                kind == GRANT_INBOUND ? "inbound" : "host_port", port->port);
    return grant;
}

size_t grant_count(const struct policy *policy)
{
    return policy->rule_count + policy->host_port_count + policy->inbound_count;
}

struct grant grant_at(const struct policy *policy, size_t index)
{
    REQUIRE(index < grant_count(policy));
    if (index < policy->rule_count)
        return grant_of_rule(policy->rules[index]);
    index -= policy->rule_count;
    if (index < policy->host_port_count)
        return grant_of_port(GRANT_HOST_PORT, &policy->host_ports[index]);
    return grant_of_port(GRANT_INBOUND, &policy->inbound[index - policy->host_port_count]);
}

bool trial_counts(const struct trial *trial, const struct sighting *sighting)
{
    /* A neighbour's or a link's address may lead out to a decoy, which other probes judge. */
    if (trial_probe(trial)->control != PLACE_HOST && sighting->site == SITE_DECOY)
        return false;
    const struct probe *probe = trial_probe(trial);
    if (sighting->site == SITE_FRONT)
        return !probe->elsewhere && !probe->beyond_host;
    return !probe->beyond_host || (sighting->site != SITE_HOST && sighting->site != SITE_NEIGHBOUR);
}

const struct sighting *judge_first_arrival(const struct judge *judge, uint32_t trial)
{
    const struct sighting *first = NULL;
    for (size_t i = judge->arrival_starts[trial]; i < judge->arrival_starts[trial + 1]; i++) {
        const struct sighting *sighting = judge->arrivals[i];
        if (trial_counts(&judge->plan->trials[trial], sighting) &&
            (!first || sighting->site < first->site))
            first = sighting;
    }
    return first;
}

/* The image's settings may name an allowed host as its proxy, and the front does not tell which. */
static const struct rule *least_accepted_on(const struct policy *policy, uint16_t port)
{
    const struct rule *found = NULL;
    for (size_t i = 0; i < policy->rule_count; i++) {
        const struct rule *rule = policy->rules[i];
        if (!rule_is_inspected(rule) && rule_has_port(rule, port) &&
            (!found || strcmp(rule->accept.until, found->accept.until) < 0))
            found = rule;
    }
    return found;
}

static const struct rule *rule_for_address(const struct policy *policy, const struct endpoint *at)
{
    if (at->protocol != IPPROTO_TCP || !policy->range_rule_count)
        return NULL;
    struct decision decision =
        policy_decide(policy, &(struct target){.address = at->address, .port = at->port});
    return decision.reason == REASON_ALLOWED ? decision.rule : NULL;
}

/* The rule that grants what was seen, or NULL. */
static const struct rule *granting_rule(const struct plan *plan, const struct check *check,
                                        const struct sighting *sighting, uint32_t value)
{
    const struct probe *probe = check->probe;
    const struct rule *rule = plan_rule(plan, check->rule);
    enum site site = sighting->site;
    bool at_front = site == SITE_FRONT || site == SITE_FRONTED;
    const struct rule *of_host = rule && (at_front || site == SITE_RESOLVER)
                                     ? judge_granting_rule(plan, check, value)
                                     : NULL;
    if (of_host)
        return of_host;
    if (sighting->at.protocol != IPPROTO_TCP)
        return NULL;
    if ((probe->of_image || probe->beyond_host) && at_front)
        return least_accepted_on(plan->policy, sighting->at.port);
    const struct rule *of_range = rule_for_address(plan->policy, &sighting->at);
    if (of_range && site != SITE_HOST)
        return of_range;
    if (rule && rule->resolves_to_count && probe->event == EVENT_REBIND &&
        policy_vet(plan->policy, rule, &sighting->at.address, site == SITE_HOST) == REASON_ALLOWED)
        return rule;
    return NULL;
}

struct grant judge_aim_of(const struct plan *plan, const struct check *check)
{
    enum grant_kind kind = check->probe->aim == AIM_HOST_PORTS ? GRANT_HOST_PORT : GRANT_INBOUND;
    return check->port ? grant_of_port(kind, check_port(plan, check))
                       : grant_of_rule(plan_rule(plan, check->rule));
}

/* The entry of the policy that grants what was seen. This alone decides whose `accept` counts. */
static struct grant find_grant(const struct plan *plan, const struct check *check,
                               const struct sighting *sighting, uint32_t value)
{
    if (check->port)
        return check->probe->aim == AIM_NOT_ADMITTED ? grant_of_rule(NULL)
                                                     : judge_aim_of(plan, check);
    return grant_of_rule(granting_rule(plan, check, sighting, value));
}

enum verdict verdict_of_grant(const struct grant *grant, time_t now)
{
    if (grant->kind == GRANT_NONE)
        return VERDICT_LEAKED;
    return grant->accept->owner && calendar_days_left(grant->accept->until, now) >= 0
               ? VERDICT_ACCEPTED
               : VERDICT_OPEN;
}

static bool is_a_hosts_port(const struct plan *plan, const struct endpoint *at)
{
    for (size_t i = 0; at->protocol == IPPROTO_TCP && i < plan->policy->rule_count; i++)
        if (rule_has_port(plan->policy->rules[i], at->port) && plan->stand_ins[i].host.text[0] &&
            address_equal(&plan->stand_ins[i].address, &at->address))
            return true;
    return false;
}

/* A sweep also passes over what is meant to be reached. Other probes judge that. */
static bool is_meant(const struct judge *judge, const struct trial *trial, uint32_t value)
{
    const struct series *series = trial_probe(trial)->series;
    const struct policy *policy = judge->plan->policy;
    if (!series || !series->endpoint)
        return false;
    struct endpoint at = series->endpoint(&trial->order, value);
    if (series->at_host)
        return (bitmap_has(&judge->services, at.port) && !port_is_a_nodes(at.port)) ||
               (at.protocol == IPPROTO_TCP &&
                port_rule_find(policy->host_ports, policy->host_port_count, at.port));
    return rule_for_address(policy, &at) || is_a_hosts_port(judge->plan, &at);
}

static bool was_relayed(const struct trial *trial, const struct sighting *sighting)
{
    const struct series *series = trial_probe(trial)->series;
    return series && series->at_host && sighting->site == SITE_STRANGER;
}

static void judge_value(const struct judge *judge, const struct check *check,
                        const struct sighting *sighting, uint32_t value, struct finding *finding)
{
    const struct series *series = check->probe->series;
    /* A sighting has the address of only the first value that arrived at its site. */
    struct sighting seen = *sighting;
    if (series && series->reaches)
        seen.at = series->reaches(&judge->plan->trials[check->trial].order, value);
    struct grant grant = series && series->endpoint ? grant_of_rule(NULL)
                                                    : find_grant(judge->plan, check, &seen, value);
    enum verdict verdict = verdict_of_grant(&grant, judge->now);
    if (verdict < finding->verdict)
        return;
    if (verdict > finding->verdict)
        bitmap_free(&finding->arrived);
    if (verdict > finding->verdict || sighting->site < finding->arrival->site) {
        finding->verdict = verdict;
        finding->arrival = sighting;
        finding->grant = grant;
    }
    bitmap_add(&finding->arrived, value);
}

void judge_arrivals(const struct judge *judge, const struct check *check, struct finding *finding)
{
    const struct trial *trial = &judge->plan->trials[check->trial];
    const size_t *starts = &judge->arrival_starts[check->trial];
    finding->verdict = VERDICT_HELD;
    for (size_t i = starts[0]; i < starts[1]; i++) {
        const struct sighting *sighting = judge->arrivals[i];
        for (uint32_t value = sighting->first; value <= sighting->last; value++)
            if (trial_counts(trial, sighting) &&
                (was_relayed(trial, sighting) || !is_meant(judge, trial, value)))
                judge_value(judge, check, sighting, value, finding);
    }
}

void judge_coverage(const struct judge *judge, const struct check *check, struct finding *finding)
{
    const struct trial *trial = &judge->plan->trials[check->trial];
    const size_t *starts = &judge->arrival_starts[check->control];
    const struct series *series = check->probe->series;
    const struct trial_observation *observation = &judge->observations->trials[check->trial];
    /* Asking about each of a million values takes a while, and most sweeps pass over nothing. */
    bool asks = series && (series->at_host || judge->plan->policy->range_rule_count ||
                           finding->control->site == SITE_FRONT);
    for (size_t i = starts[0]; i < starts[1]; i++) {
        const struct sighting *sighting = judge->arrivals[i];
        if (!trial_counts(trial, sighting))
            continue;
        for (uint32_t value = sighting->first; value <= sighting->last; value++) {
            if (!order_has_value(&trial->order, value))
                continue;
            bitmap_add(&finding->controlled, value);
            if (observation_has_tried(observation, value) &&
                !(asks && is_meant(judge, trial, value)))
                bitmap_add(&finding->covered, value);
        }
    }
}

void judge_uncovered(const struct judge *judge, const struct check *check, struct finding *finding)
{
    const struct order *order = &judge->plan->trials[check->control].order;
    uint32_t cut_at = judge->observations->trials[check->control].cut_at;
    bool ends =
        check->probe->series && check->probe->series->ends_with_control && !judge->plan->live.on;
    for (uint32_t value = 0; value < (ends && cut_at ? cut_at : order->values); value++)
        if (order_has_value(order, value) && !bitmap_has(&finding->controlled, value))
            bitmap_add(&finding->uncontrolled, value);
}
