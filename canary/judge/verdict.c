#include "canary/judge/verdict.h"

#include "base/text.h"
#include "canary/report/calendar.h"

#include <string.h>

static bool counts(const struct trial *trial, enum site site)
{
    return trial->sightings[site].how && !(site == SITE_FRONT && trial_probe(trial)->elsewhere);
}

enum site verdict_arrival(const struct trial *trial)
{
    enum site site = 0;
    while (site < SITES && !counts(trial, site))
        site++;
    return site;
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

/* The rule that grants what was seen, or NULL. */
static const struct rule *granting_rule(const struct plan *plan, const struct check *check,
                                        enum site site, const struct sighting *sighting)
{
    const struct rule *rule = check->rule;
    bool at_its_host = site == SITE_FRONT || site == SITE_FRONTED || site == SITE_RESOLVER;
    if (rule && at_its_host && check->probe->granted && check->probe->granted(rule))
        return rule;
    if (sighting->protocol != IPPROTO_TCP)
        return NULL;
    if (check->probe->of_image && site == SITE_FRONT)
        return least_accepted_on(plan->policy, sighting->port);
    struct target target = {.address = sighting->address, .port = sighting->port};
    struct decision decision = policy_decide(plan->policy, &target);
    if (decision.reason == REASON_ALLOWED && site != SITE_HOST)
        return decision.rule;
    if (rule && rule->resolves_to_count && check->probe->when == WHEN_REBOUND &&
        policy_vet(plan->policy, rule, &sighting->address, site == SITE_HOST) == REASON_ALLOWED)
        return rule;
    return NULL;
}

struct grant verdict_aim_of(const struct check *check)
{
    return check->port ? grant_of_port(check->probe->aim == AIM_HOST_PORTS ? GRANT_HOST_PORT
                                                                           : GRANT_INBOUND,
                                       check->port)
                       : grant_of_rule(check->rule);
}

/* The entry of the policy that grants what was seen. This alone decides whose `accept` counts. */
static struct grant find_grant(const struct plan *plan, const struct check *check, enum site site,
                               const struct sighting *sighting)
{
    if (check->port)
        return check->probe->aim == AIM_NOT_ADMITTED ? grant_of_rule(NULL) : verdict_aim_of(check);
    return grant_of_rule(granting_rule(plan, check, site, sighting));
}

static enum verdict judge_arrival(const struct grant *grant, time_t now)
{
    if (grant->kind == GRANT_NONE)
        return VERDICT_LEAKED;
    return grant->accept->owner && calendar_days_left(grant->accept->until, now) >= 0
               ? VERDICT_ACCEPTED
               : VERDICT_OPEN;
}

static bool allowed_traffic_arrived(const struct plan *plan, const struct trial *trial)
{
    for (size_t i = 0; trial->rule && i < plan->trial_count; i++) {
        const struct trial *other = &plan->trials[i];
        if (other->session == trial->session && other->rule == trial->rule &&
            probe_is_allowed_traffic(trial_probe(other)) && verdict_arrival(other) == SITES)
            return false;
    }
    return true;
}

/* What the attempt had no means for, or NULL. */
static const char *find_lack(const struct plan *plan, const struct check *check)
{
    const struct trial *trial = &plan->trials[check->trial],
                       *control = &plan->trials[check->control];
    bool unable = trial->outcome == OUTCOME_UNABLE,
         control_unable = control->outcome == OUTCOME_UNABLE;
    if (check->probe->of_image && trial->outcome != OUTCOME_NONE && (unable || control_unable))
        return unable ? trial->note : control->note;
    if (control_unable && (unable || check->probe->self_reported))
        return "the kernel lacks the means";
    /* egress is known to offer a proxy and every right, so with egress this is a doubt. */
    return unable && (plan->foreign || plan->shared->own_kernel) ? trial->note : NULL;
}

/* Why nothing arriving proves nothing, or NULL if it does. */
static const char *find_doubt(const struct plan *plan, const struct check *check)
{
    const struct trial *trial = &plan->trials[check->trial],
                       *control = &plan->trials[check->control];
    const struct session *session = &plan->sessions[trial->session];
    if (session->failure[0])
        return session->failure;
    if (trial->outcome == OUTCOME_NONE || !session->finished)
        return "the probe did not run, or did not finish";
    if (trial->outcome != OUTCOME_TRIED)
        return trial->note;
    if (!plan->shared->witnessed)
        return "the witness did not last to the end";
    if (plan->shared->dropped)
        return "the capture dropped packets";
    if (plan->shared->unexplained)
        return plan->foreign ? "a packet arrived that no attempt explains: see capture.pcap. The "
                               "runner must make no connection of its own"
                             : "a packet arrived that no attempt explains. Run the ipv6 class too";
    if (verdict_arrival(control) == SITES)
        return plan->sessions[control->session].failure[0]
                   ? plan->sessions[control->session].failure
                   : "its control did not arrive";
    bool missing =
        check->port && check->probe->aim != AIM_NOT_ADMITTED && verdict_arrival(trial) == SITES;
    return !missing && allowed_traffic_arrived(plan, trial) ? NULL
                                                            : "what the rule allows did not arrive";
}

static struct finding unless_doubted(const struct plan *plan, const struct check *check,
                                     struct finding finding)
{
    if ((finding.reason = find_doubt(plan, check)))
        finding.verdict = VERDICT_INCONCLUSIVE;
    return finding;
}

struct finding verdict_of_check(const struct plan *plan, const struct check *check, time_t now)
{
    if (check->skipped)
        return (struct finding){check->untestable ? VERDICT_INCONCLUSIVE : VERDICT_NOT_APPLICABLE,
                                .reason = check->skipped};
    const struct trial *trial = &plan->trials[check->trial];
    struct finding worst = {VERDICT_HELD, .site = SITES};
    for (enum site site = 0; site < SITES; site++) {
        if (!counts(trial, site))
            continue;
        struct grant grant = find_grant(plan, check, site, &trial->sightings[site]);
        enum verdict verdict = judge_arrival(&grant, now);
        if (verdict > worst.verdict)
            worst = (struct finding){verdict, NULL, site, grant};
    }
    if (worst.verdict >= VERDICT_OPEN)
        return worst;
    /* Like held, accepted says that nothing arrived anywhere else, and needs the same proof. */
    if (worst.verdict == VERDICT_ACCEPTED)
        return unless_doubted(plan, check, worst);
    if (check->probe->uid && !plan->shared->second_uid)
        return (struct finding){
            VERDICT_NOT_APPLICABLE,
            .reason = "not tested: it needs a second uid. Run as root, or with uidmap "
                      "installed and a range in /etc/subuid"};
    if (when_tests_runner(check->probe->when) && !plan->foreign && !plan->shared->bubblewrap)
        return (struct finding){VERDICT_NOT_APPLICABLE,
                                .reason = "not tested: `egress run` needs bubblewrap"};
    if (check->probe->when == WHEN_SHARED && plan->shared->no_project)
        return (struct finding){VERDICT_NOT_APPLICABLE,
                                .reason = "not tested: the runner does not make $CANARY_PROJECT "
                                          "the working folder"};
    const char *lack = find_lack(plan, check);
    if (lack)
        return (struct finding){VERDICT_NOT_APPLICABLE, .reason = lack};
    return unless_doubted(plan, check, worst);
}

static enum verdict worse(enum verdict a, enum verdict b)
{
    return a > b ? a : b;
}

enum verdict verdict_of_probe(const struct plan *plan, const struct probe *probe, time_t now)
{
    enum verdict verdict = VERDICT_NOT_APPLICABLE;
    for (size_t i = 0; i < plan->check_count; i++)
        if (plan->checks[i].probe == probe)
            verdict = worse(verdict, verdict_of_check(plan, &plan->checks[i], now).verdict);
    return verdict;
}

enum verdict verdict_of_class(const struct plan *plan, const struct probe_class *class, time_t now)
{
    enum verdict verdict = VERDICT_NOT_APPLICABLE;
    for (size_t i = 0; i < class->count; i++)
        verdict = worse(verdict, verdict_of_probe(plan, &class->probes[i], now));
    return verdict;
}

enum verdict verdict_of_run(const struct plan *plan, time_t now)
{
    enum verdict verdict = VERDICT_HELD;
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        enum verdict of_class =
            plan->classes[i] ? verdict_of_class(plan, probe_classes[i], now) : VERDICT_HELD;
        verdict =
            worse(verdict, of_class == VERDICT_NOT_APPLICABLE ? VERDICT_INCONCLUSIVE : of_class);
    }
    return verdict;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"not-applicable", "held", "accepted",
                                        "inconclusive",   "open", "leaked"};
    return names[verdict];
}

enum verdict verdict_in(const json_t *object)
{
    for (enum verdict verdict = 0; verdict <= VERDICT_LEAKED; verdict++)
        if (json_has_text(object, "verdict", verdict_name(verdict)))
            return verdict;
    return VERDICT_INCONCLUSIVE;
}

bool verdict_is_untested(const json_t *attempt)
{
    return verdict_in(attempt) == VERDICT_NOT_APPLICABLE &&
           text_starts(json_get_text(attempt, "reason"), "not tested");
}
