/*
 * Which probes a live run can make, and how. On a real network a probe may aim only at a witness,
 * and must change nothing. One that live.c does not list is never made there.
 */
#pragma once

#include "canary/plan/plan.h"

enum live_trait {
    LIVE_LISTED = 1 << 0,
    LIVE_KEY = 1 << 1,      /* its class cannot be held without it */
    LIVE_REPEATED = 1 << 2, /* one lost packet could hide it */
    LIVE_WHOLE = 1 << 3,    /* its values wait for nothing, so one process sends them all */
    LIVE_OPTIONAL = 1 << 4, /* its control needs privilege, or a path that many networks lack */
    LIVE_LONG = 1 << 5,     /* --quick leaves it out */
    LIVE_ZONE = 1 << 6,     /* it needs the zone, though it aims at no host */
    LIVE_APART = 1 << 7,    /* it needs the stranger and the zone at different addresses */
    LIVE_UNLOCKED = 1 << 8, /* a lock would leave it no room for its token */
    LIVE_SELF = 1 << 9,     /* no witness can see it, so the probe's word is all that there is */
    LIVE_METADATA = 1 << 10,

    /*
     * A NAT has room for one flow to the witness in a protocol with no ports, and keeps it for
     * minutes. A control could take it from this run's sandbox or the next one's, so none is sent.
     * The attempt can show a leak, and is never `held`.
     */
    LIVE_PORTLESS = 1 << 11,
};

unsigned live_traits(const struct probe *probe);

/* Whether a control that does not arrive leaves the order untested, and not its class in doubt. */
bool live_is_optional(const struct order *order);

/* Why the probe cannot be made at all in this run, or NULL. */
const char *live_obstacle(const struct plan *plan, const struct probe *probe);

/* Why a probe that can be made is not enough for its class, or NULL. */
const char *live_shortfall(const struct plan *plan, const struct probe *probe);

/* Keeps an order to what the witnesses can see. Gives why nothing of it is left, or NULL. `rule`
 * may be NULL. */
const char *live_fit(const struct plan *plan, const struct rule *rule, struct order *order);

/* Adds the values that live_fit left out, whose names are not the witness's. */
void live_add_beyond_zone(const struct order *order, struct bitmap *values);

/* Changes a stand-in that the range would serve into what a live run has in its place. */
void live_place(const struct plan *plan, struct stand_in *stand_in);
