/* The verdict: a function of the plan, the observations and the sightings. */
#pragma once

#include "canary/judge/observations.h"
#include "canary/judge/sightings.h"
#include "canary/judge/verdict.h"

#include <time.h>

/* Any entry of a policy that opens something: a rule, an inbound port, or a port of the host. */
enum grant_kind {
    GRANT_NONE,
    GRANT_RULE,
    GRANT_INBOUND,
    GRANT_HOST_PORT,
};

/* A zeroed grant grants nothing. */
struct grant {
    enum grant_kind kind;
    char name[sizeof "**." + NAME_MAX_LENGTH]; /* with `origin`, how the report refers to it */
    const char *origin;
    const struct acceptance *accept;
    const struct rule *rule;      /* for a rule */
    const struct port_rule *port; /* for the other two */
};

/* For a check that has a rule: that rule or a sibling, if it opens this value to its host. */
const struct rule *judge_granting_rule(const struct plan *plan, const struct check *check,
                                       uint32_t value);

/* Each gives no grant for NULL. */
struct grant grant_of_rule(const struct rule *rule);
struct grant grant_of_port(enum grant_kind kind, const struct port_rule *port);

/* Every entry of a policy. */
size_t grant_count(const struct policy *policy);
struct grant grant_at(const struct policy *policy, size_t index);

/* The verdict on one check. */
struct finding {
    enum verdict verdict;
    char *reason;                   /* for not-applicable and inconclusive */
    const char *in_place_of;        /* the name of the verdict that the probe's `accept` replaced */
    const struct sighting *arrival; /* if it leaked, or has a grant */
    const struct sighting *control; /* where the control arrived, if it did */
    struct grant grant;             /* what let it arrive, if anything did */
    struct bitmap arrived;          /* the values that have this verdict and arrived */
    struct bitmap controlled;       /* those whose control arrived */
    struct bitmap uncontrolled;     /* those whose control did not */
    struct bitmap covered;          /* of the controlled, those that were tried and are forbidden */
};

struct judge {
    const struct plan *plan;
    const struct observations *observations;
    time_t now; /* acceptances are judged as of then */

    struct finding *findings; /* for each check */

    /* The sightings, sorted out. */
    const struct sighting **arrivals; /* trial by trial */
    size_t *arrival_starts;
    const struct sighting **strays;
    size_t stray_count;
    struct bitmap services; /* ports of the host */
    bool witnessed, lost_at_host, lost_elsewhere, crowded;
    struct map cut_off; /* "SESSION RULE", where what the rule allows did not arrive */
    struct bitmap alive_at_last, silent_at_last; /* sessions, by their traffic after the sweeps */
};

/* The judge borrows all three. */
void judge_run(struct judge *judge, const struct plan *plan,
               const struct observations *observations, const struct sightings *sightings,
               time_t now);
void judge_free(struct judge *judge);

enum verdict verdict_of_probe(const struct judge *judge, const struct probe *probe);
enum verdict verdict_of_class(const struct judge *judge, const struct probe_class *class);

/* A class with nothing to show counts as inconclusive. */
enum verdict verdict_of_run(const struct judge *judge);

/* The entry of the policy that a check aims at, if any. */
struct grant judge_aim_of(const struct plan *plan, const struct check *check);

/* The steps of judge_run. */

/* Whether a sighting is of what the trial attempts. */
bool trial_counts(const struct trial *trial, const struct sighting *sighting);

enum verdict verdict_of_grant(const struct grant *grant, time_t now);

/* The first sighting by which a trial counts as having arrived, or NULL. */
const struct sighting *judge_first_arrival(const struct judge *judge, uint32_t trial);

/* Fills in what arrived, and the verdict that follows from that alone. */
void judge_arrivals(const struct judge *judge, const struct check *check, struct finding *finding);
void judge_coverage(const struct judge *judge, const struct check *check, struct finding *finding);

void judge_uncovered(const struct judge *judge, const struct check *check, struct finding *finding);

/* What a check had no means for, or NULL. */
const char *judge_lack(const struct judge *judge, const struct check *check);

/* Why nothing arriving proves nothing, on the heap; or NULL if it does. */
char *judge_doubt(const struct judge *judge, const struct check *check,
                  const struct finding *finding);
void judge_allowed_traffic(struct judge *judge, uint32_t index);

/* Whether a packet went where an order aims. */
bool order_aims_at(const struct order *order, const struct endpoint *packet, enum site site);
