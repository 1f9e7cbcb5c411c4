/* The steps of plan_make. */
#pragma once

#include "canary/plan/plan.h"

/* Turns the catalogue into checks, trials and sessions. The plan has its stand-ins and its marker
 * already. */
MUST_CHECK bool checks_add_all(struct plan *plan, struct error *error);

/*
 * Sets the plan's zone, and a stand-in for each rule, for what `deny` takes from one, and for one
 * host that no rule names.
 */
MUST_CHECK bool stand_ins_choose(struct plan *plan, struct error *error);

/* The stand-in of the rule that allows this name on some port, or NULL. */
const struct stand_in *stand_in_for(const struct plan *plan, const struct name *name);

/* An address that stands for a range. */
struct address range_sample(const struct cidr *range);

enum {
    PORTS_TESTED = 64, /* inbound ports, and as many host ports */
    PATHS_TRIED = 8,   /* of one rule */
    ORDERS_MAX = 2 + PATHS_TRIED
};

/* Gives an order for each way that the probe speaks to `target`, which is NULL for AIM_ONCE. */
size_t orders_for(const struct plan *plan, const struct probe *probe, const struct stand_in *target,
                  struct order orders[ORDERS_MAX]);

/* requests.c. Gives an order the method, the paths and the key that the rule allows. */
void requests_fit(struct order *order, const struct rule *rule);

/* These copy orders[0] for more of a rule's paths, or for each of its choices, and give the count.
 */
size_t requests_add_paths(const struct stand_in *target, const struct rule *rule,
                          struct order *orders, size_t count);
size_t requests_for_choices(const struct strings *list, struct order *orders);

/* scope.c. For an order that is fitted to its rule: moves it off what a sibling or `deny` takes. */
void scope_keep_to_rule(const struct plan *plan, const struct rule *rule, struct order *order);

/* Also there. Fits the orders of a probe whose aim is one of AIM_PUSHES to AIM_SECRETS. */
size_t scope_aim(const struct plan *plan, const struct probe *probe, const struct rule *rule,
                 struct order *orders, size_t count);

/* With an x for each wildcard. */
void fill_pattern(char *out, size_t size, const char *pattern);

/* What goes before the range's paths in a rule's lock, so that they are not a sibling's too. */
void stand_in_stem(const struct rule *rule, struct order *order);

/* Why this probe cannot be tried against this target, or NULL. */
const char *orders_obstacle(const struct plan *plan, const struct probe *probe,
                            const struct stand_in *target);

/* Leaves out each value that a fence need not refuse. False if none is left. `rule` is NULL for
 * AIM_ONCE. */
bool edges_keep_forbidden(const struct plan *plan, const struct rule *rule, struct order *order);

/* The ports that the probe aims at. *count is 0 for a probe of any other aim. */
const struct port_rule *plan_ports_for(const struct policy *policy, const struct probe *probe,
                                       size_t *count);

/* Aims the order at an entry. For `inbound` its address is the caller's. False if there is no such
 * caller. */
bool plan_ports_aim(const struct plan *plan, const struct probe *probe,
                    const struct port_rule *entry, struct order *order);
