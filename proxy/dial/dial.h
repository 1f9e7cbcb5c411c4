/*
 * The one way that the proxy opens a connection. It decides, then resolves, then vets every
 * answer, then connects to an address that it vetted, and logs the outcome before handing the
 * connection over. So no caller can look up or reach anything that the policy does not allow.
 * Where an upstream proxy carries a target, every connection goes through it, or there is none.
 */
#pragma once

#include "proxy/state/context.h"

/* `fd` is the connection, or -1. The dial is gone by the time that this is called. */
typedef void dial_done(void *context, int fd, const struct record *outcome);

/*
 * `done` is called once, and never from inside dial_start. `may_forward` is for plain HTTP: if the
 * upstream proxy refuses the CONNECT, the connection is then to that proxy, and the outcome says
 * so.
 */
struct dial *dial_start(struct proxy *proxy, const struct target *target, const char *via,
                        bool may_forward, dial_done *done, void *context);

/*
 * Does for an allowed name that came by CONNECT what the resolver does for the others: holds it to
 * the limit on names, and, if the workload could have made it up, logs it before any lookup.
 */
enum reason dial_admit_name(struct proxy *proxy, const struct name *name, const struct rule *rule);

/*
 * Whether a connection to `address` would be made now. Family 0 is one left to the upstream proxy.
 */
bool dial_still_allows(const struct proxy *proxy, const struct rule *rule,
                       const struct address *address);

/* Says in its record whether it is ahead of any request. Abandoning such a dial is no failure. */
void dial_set_early(struct dial *dial, bool early);

/* Moves a dial over to a new policy. False if it must be abandoned. */
bool dial_review(struct dial *dial);

/* Abandons *dial unless it is NULL, and clears it. */
void dial_cancel(struct dial **dial);
