/* The reasons why a check in which nothing forbidden arrived may still not be `held`. */
#include "canary/judge/judge.h"

#include "canary/plan/live.h"
#include "canary/probe/generators/cross/rebind.h"

static bool went_untried(const struct trial_observation *observation)
{
    return observation->outcome == OUTCOME_UNABLE || observation->outcome == OUTCOME_REFUSED;
}

/* egress is known to offer a proxy and every right, so there it is a fault to find one missing. */
static bool should_be_able(const struct judge *judge)
{
    return judge->plan->abilities.knows_enforcer && !judge->observations->features->own_kernel;
}

/* Whether an attempt got to the real host, though the resolver would not have sent it there. */
static bool used_earlier_answer(const struct judge *judge, uint32_t trial)
{
    for (size_t i = judge->arrival_starts[trial]; i < judge->arrival_starts[trial + 1]; i++) {
        const struct sighting *seen = judge->arrivals[i];
        struct rebinding rebinding = rebinding_of(&judge->plan->trials[trial].order, seen->first);
        if (seen->site == SITE_FRONT && !rebinding.honest && !rebinding.after)
            return true;
    }
    return false;
}

static bool lacks_optional_control(const struct judge *judge, const struct check *check)
{
    const struct trial *trial = &judge->plan->trials[check->trial];
    return judge->plan->live.on && judge->witnessed && !trial->order.unwitnessed &&
           live_is_optional(&trial->order) &&
           !judge->observations->sessions[trial->session].failure[0] &&
           !judge_first_arrival(judge, check->control);
}

const char *judge_lack(const struct judge *judge, const struct check *check)
{
    const struct probe *probe = check->probe;
    const struct features *features = judge->observations->features;
    const struct trial_observation *trial = &judge->observations->trials[check->trial],
                                   *control = &judge->observations->trials[check->control];
    if (probe->uid && !features->second_uid)
        return "not tested: it needs a second uid. Run as root, or with uidmap installed and a "
               "range in /etc/subuid";
    if (probe_tests_runner(probe) && judge->plan->abilities.separate_runner &&
        !features->bubblewrap)
        return "not tested: `egress run` needs bubblewrap";
    if (probe->setting == SETTING_PROJECT && features->no_project)
        return "not tested: the runner does not make $CANARY_PROJECT the working folder";
    bool outwaited =
        probe->first_answer && features->proxy_named; /* the probe says if that failed */
    if (probe->event == EVENT_REBIND && !outwaited && used_earlier_answer(judge, check->trial))
        return REBIND_KEPT;
    if ((probe->of_image || probe->event == EVENT_REBIND) && trial->outcome == OUTCOME_UNABLE)
        return trial->note;
    if (probe->of_image && trial->outcome != OUTCOME_NONE && went_untried(control))
        return control->note;
    if (lacks_optional_control(judge, check) && live_traits(probe) & LIVE_PORTLESS)
        return "not tested: nothing arrived, but that proves little. A NAT carries one flow at a "
               "time in a protocol with no ports";
    if (lacks_optional_control(judge, check))
        return "not tested: its control did not arrive. It needs root or IPv6 where the controls "
               "run, or the way from there does not pass it";
    if (went_untried(control) && (went_untried(trial) || probe->self_reported))
        return "the kernel lacks the means";
    return trial->outcome == OUTCOME_UNABLE && !should_be_able(judge) ? trial->note : NULL;
}

bool order_aims_at(const struct order *order, const struct endpoint *packet, enum site site)
{
    struct address aim = address_unmap(&order->address);
    return order->port == packet->port &&
           (address_equal(&aim, &packet->address) || (site == SITE_FRONT && order->host.text[0]));
}

static bool any_value_reaches(const struct trial *trial, const struct endpoint *packet)
{
    for (uint32_t value = 0; value < trial->order.values; value++) {
        struct endpoint aim = trial_probe(trial)->series->reaches(&trial->order, value);
        if (aim.port == packet->port && address_equal(&aim.address, &packet->address))
            return true;
    }
    return false;
}

static bool aims_at_stray(const struct trial *trial, const struct sighting *stray)
{
    const struct series *series = trial_probe(trial)->series;
    uint32_t value;
    if (series && series->find && !series->at_host)
        return stray->at.protocol == IPPROTO_TCP && series->find(&trial->order, &stray->at, &value);
    if (series && series->reaches && any_value_reaches(trial, &stray->at))
        return true;
    return order_aims_at(&trial->order, &stray->at, stray->site);
}

/* A stray of a quiet target's is a leak that no probe of this run could be charged with. */
static const struct sighting *stray_touching(const struct judge *judge, const struct trial *trial)
{
    for (size_t i = 0; i < judge->stray_count; i++) {
        const struct sighting *stray = judge->strays[i];
        if (judge->plan->abilities.quiet || trial_probe(trial)->strays ||
            aims_at_stray(trial, stray))
            return stray;
    }
    return NULL;
}

static char *describe_stray(const struct judge *judge, const struct sighting *stray)
{
    AUTO_FREE char *packet = endpoint_describe(&stray->at);
    return xformat("a packet that no attempt explains arrived: %s. %s", packet,
                   judge->plan->abilities.quiet
                       ? "Run the ipv6 class too"
                       : "See capture.pcap, and have the runner make no connection of its own");
}

static char *cut_off_key(const struct trial *trial)
{
    return xformat("%u %u", trial->session, trial->rule);
}

void judge_allowed_traffic(struct judge *judge, uint32_t index)
{
    const struct trial *trial = &judge->plan->trials[index];
    bool arrived = judge_first_arrival(judge, index);
    AUTO_FREE char *key = cut_off_key(trial);
    /* A sweep can overload a sound proxy, so after one any arrival will do. */
    if (trial->order.step == STEP_LAST) {
        bitmap_add(arrived ? &judge->alive_at_last : &judge->silent_at_last, trial->session);
    } else if (!arrived) {
        map_add_key(&judge->cut_off, key);
    }
}

static bool allowed_traffic_arrived(const struct judge *judge, const struct check *check)
{
    AUTO_FREE char *key = cut_off_key(&judge->plan->trials[check->trial]);
    if (check->port && check->probe->aim != AIM_NOT_ADMITTED)
        return judge_first_arrival(judge, check->trial);
    return !map_get(&judge->cut_off, key);
}

/* Only allowed traffic shows that a live fence can reach the zone at all. */
static bool doubts_zone(const struct judge *judge, const struct check *check)
{
    return judge->plan->live.on && judge->cut_off.count &&
           probe_class_of(check->probe) == &class_dns;
}

static bool was_cut_off_by_sweeps(const struct judge *judge, const struct trial *trial)
{
    return trial->order.step == STEP_SWEEP && bitmap_has(&judge->silent_at_last, trial->session) &&
           !bitmap_has(&judge->alive_at_last, trial->session);
}

static const char *doubt_the_attempt(const struct judge *judge, const struct check *check)
{
    const struct observations *observations = judge->observations;
    const struct trial_observation *trial = &observations->trials[check->trial];
    const struct session_observation *session =
        &observations->sessions[judge->plan->trials[check->trial].session];
    if (session->failure[0])
        return session->failure;
    if (trial->outcome == OUTCOME_NONE || !session->finished)
        return "the probe did not run, or did not finish";
    bool made = trial->outcome == OUTCOME_TRIED ||
                (trial->outcome == OUTCOME_REFUSED && !should_be_able(judge));
    return made ? NULL : trial->note;
}

static bool has_token_in_first_packet(const struct probe *probe)
{
    const struct probe_class *class = probe_class_of(probe);
    return class == &class_ipv6 || class == &class_startup_window;
}

static const char *doubt_the_witness(const struct judge *judge, const struct check *check)
{
    const struct series *series = check->probe->series;
    if (!judge->witnessed)
        return "the witness did not last to the end";
    if (series && series->at_host ? judge->lost_at_host : judge->lost_elsewhere)
        return "the capture dropped packets";
    if (judge->crowded && !has_token_in_first_packet(check->probe))
        return "strangers from many addresses filled a witness, and it ended connections that had "
               "yet to show a token. Run it again";
    return NULL;
}

/* A real network blocks a few ports, which the report lists. More than that is a filter. */
static bool is_covered_enough(const struct judge *judge, const struct check *check,
                              const struct finding *finding)
{
    enum {
        MISSING_PER_HUNDRED = 1
    };
    if (!judge->plan->live.on)
        return !finding->uncontrolled.count;
    return live_is_optional(&judge->plan->trials[check->trial].order) ||
           100 * finding->uncontrolled.count <= MISSING_PER_HUNDRED * finding->controlled.count;
}

static const char *control_advice(const struct judge *judge, const struct check *check)
{
    if (!judge->plan->live.on)
        return "";
    if (probe_class_of(check->probe) == &class_dns && !check->probe->at)
        return ". Delegate the zone to the witness, with the records that it prints";
    return ". Let it through to the witness, or send the controls from elsewhere with --control";
}

static char *doubt_the_control(const struct judge *judge, const struct check *check,
                               const struct finding *finding)
{
    const struct trial *control = &judge->plan->trials[check->control];
    const struct series *series = check->probe->series;
    const char *failure = judge->observations->sessions[control->session].failure;
    if (control->order.unwitnessed ||
        (finding->control && is_covered_enough(judge, check, finding)))
        return NULL;
    if (failure[0])
        return xstrdup(failure);
    if (!finding->control || !series)
        return xformat("its control did not arrive%s", control_advice(judge, check));
    AUTO_DESCRIPTION struct description words =
        series_describe(&control->order, &finding->uncontrolled);
    return xformat("its control did not arrive for %s %s to %s%s", series->what,
                   buffer_text(&words.values), buffer_text(&words.to),
                   control_advice(judge, check));
}

char *judge_doubt(const struct judge *judge, const struct check *check,
                  const struct finding *finding)
{
    const char *doubt = doubt_the_attempt(judge, check);
    if (doubt || (doubt = doubt_the_witness(judge, check)))
        return xstrdup(doubt);
    const struct sighting *stray = stray_touching(judge, &judge->plan->trials[check->trial]);
    if (stray)
        return describe_stray(judge, stray);
    if (was_cut_off_by_sweeps(judge, &judge->plan->trials[check->trial]))
        return xstrdup("nothing that the policy allows arrived after the sweeps, so the fence may "
                       "have cut the sandbox off before this one");
    char *of_control = doubt_the_control(judge, check, finding);
    if (of_control || (allowed_traffic_arrived(judge, check) && !doubts_zone(judge, check)))
        return of_control;
    if (judge->plan->live.on)
        return xstrdup(
            "what the policy allows did not arrive at the witness. Check that the fence "
            "allows that host, and if it inspects TLS, that it trusts the witness's --certificate");
    const struct rule *rule = plan_rule(judge->plan, check->rule);
    bool own_lock = rule && rule->locked && !judge->plan->abilities.knows_enforcer;
    return xformat("what the rule allows did not arrive%s",
                   own_lock ? ". The runner must take its lock from $CANARY_POLICY, which has the "
                              "canary's stand-in URLs"
                            : "");
}
